# Scan each message with spamguard, and file spam as Junk. A dovecot-*.conf beside this file sets it up.
require ["envelope", "fileinto", "mailbox", "variables", "vnd.dovecot.filter"];

if envelope :matches "to" "*" {
    set "recipient" "${1}";
}
# If the filter fails, the message is kept as it was, and its headers are the sender's own.
if filter "spamguard" ["${recipient}"] {
    if allof (header :is "X-Spam-Flag" "YES", not exists "X-Spamguard-Status") {
        fileinto :create "Junk";
        stop;
    }
}
