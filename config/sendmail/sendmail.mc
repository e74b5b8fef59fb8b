dnl Add to /etc/mail/sendmail.mc, above the MAILER lines.
dnl F=T: while spamguard is down, senders are told to retry. Without it, mail goes through unfiltered.
INPUT_MAIL_FILTER(`spamguard', `S=inet:11332@127.0.0.1, F=T, T=C:30s;S:30s;R:30s;E:5m')dnl
dnl A port without milters, where spamguard hands in the copies for recipients whose verdicts differ.
dnl This must not be your only DAEMON_OPTIONS line, or Sendmail would no longer listen on port 25.
DAEMON_OPTIONS(`Name=spamguard-copies, Addr=127.0.0.1, Port=10027, InputMailFilters=')dnl
