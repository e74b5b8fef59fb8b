# A message that its owner puts into Junk is spam. One taken out of Junk is good, unless it is thrown away
# or filed as spam again. Folders are known as `spamguard train` knows them: by special use, or else by name.
require ["vnd.dovecot.pipe", "vnd.dovecot.imapsieve", "copy", "imapsieve", "environment", "variables",
         "regex", "special-use"];

# Names, from spamguard/mailboxes/stored.py.
set "good" "inbox|ham|good|not[ _-]spam|notspam|non[ _-]spam";
set "good" "${good}|nonspam|no[ _-]spam|not[ _-]junk|false[ _-]positive|false[ _-]positives|learn[ _-]ham";
set "good" "${good}|learnham|train[ _-]ham|released|收件箱|收件匣|非垃圾邮件";
set "good" "${good}|非垃圾郵件|正常邮件|正常郵件";
set "sorted_spam" "quarantine|quarantined|phishing|phish|scam|scams";
set "sorted_spam" "${sorted_spam}|virus|viruses|infected|infected[ _-]items|malware|learn[ _-]spam";
set "sorted_spam" "${sorted_spam}|learnspam|train[ _-]spam|report[ _-]spam|missed[ _-]spam|confirmed[ _-]spam|is[ _-]spam";
set "sorted_spam" "${sorted_spam}|probable[ _-]spam|probably[ _-]spam|suspected[ _-]spam|false[ _-]negative|false[ _-]negatives|广告邮件";
set "sorted_spam" "${sorted_spam}|廣告郵件|病毒文件夹|病毒邮件|病毒郵件|钓鱼邮件|釣魚郵件";
set "sorted_spam" "${sorted_spam}|诈骗邮件|詐騙郵件|隔离区|隔离邮件|隔離區|quarantäne";
set "sorted_spam" "${sorted_spam}|quarantaine|cuarentena|quarantena|Карантин|карантин";
set "junk" "junk|junk[ _-]mail|junkmail|junk[ _-]email|junk[ _-]e[ _-]mail|spam";
set "junk" "${junk}|bulk|bulk[ _-]mail|垃圾邮件|垃圾郵件|垃圾箱|垃圾信件";
set "junk" "${junk}|垃圾信件匣|垃圾信匣|垃圾電郵|迷惑メール|스팸|스팸함";
set "junk" "${junk}|스팸메일함|스팸편지함|정크[ _-]메일|Спам|спам|Нежелательная[ _-]Почта";
set "junk" "${junk}|Нежелательная[ _-]почта|нежелательная[ _-]почта|spamverdacht|unerwünscht|indésirables|courrier[ _-]indésirable";
set "junk" "${junk}|pourriel|pourriels|correo[ _-]no[ _-]deseado|no[ _-]deseado|posta[ _-]indesiderata|indesiderata";
set "junk" "${junk}|lixo[ _-]eletrônico|lixo[ _-]eletrónico|ongewenste[ _-]e[ _-]mail|ongewenst|skräppost|søppelpost";
set "junk" "${junk}|uønsket[ _-]mail|roskaposti|wiadomości[ _-]Śmieci|wiadomości[ _-]śmieci|niechciane|nevyžádaná[ _-]pošta";
set "junk" "${junk}|levélszemét|gereksiz|Önemsiz|önemsiz|thư[ _-]rác";
set "other" "trash|bin|deleted|deleted[ _-]items|deleted[ _-]messages|expunged";
set "other" "${other}|draft|drafts|templates|sent|sent[ _-]items|sent[ _-]mail";
set "other" "${other}|sentmail|sent[ _-]messages|outbox|unsent[ _-]messages|all[ _-]mail|已删除";
set "other" "${other}|已删除邮件|已删除的邮件|废件箱|废纸篓|回收站|草稿";
set "other" "${other}|草稿箱|草稿夹|已发送|已发送邮件|已发邮件|发件箱";
set "other" "${other}|所有邮件|垃圾桶|已刪除|已刪除郵件|已刪除的郵件|刪除的郵件";
set "other" "${other}|草稿匣|寄件備份|寄件匣|已傳送|所有郵件|ゴミ箱";
set "other" "${other}|ごみ箱|削除済みアイテム|下書き|送信済み|送信済みメール|送信済みアイテム";
set "other" "${other}|送信トレイ|すべてのメール|휴지통|지운[ _-]편지함|임시보관함|보낸편지함";
set "other" "${other}|보낸[ _-]편지함|보낸메일함|전체보관함|Корзина|корзина|Удаленные";
set "other" "${other}|удаленные|Удалённые|удалённые|Черновики|черновики|Отправленные";
set "other" "${other}|отправленные|Исходящие|исходящие|Вся[ _-]Почта|Вся[ _-]почта|вся[ _-]почта";
set "other" "${other}|papierkorb|gelöscht|gelöschte[ _-]elemente|gelöschte[ _-]objekte|entwürfe|gesendet";
set "other" "${other}|gesendete[ _-]elemente|gesendete[ _-]objekte|postausgang|alle[ _-]nachrichten|corbeille|Éléments[ _-]supprimés";
set "other" "${other}|éléments[ _-]supprimés|brouillons|envoyés|Éléments[ _-]envoyés|éléments[ _-]envoyés|messages[ _-]envoyés";
set "other" "${other}|boîte[ _-]d'envoi|tous[ _-]les[ _-]messages|papelera|elementos[ _-]eliminados|borradores|enviados";
set "other" "${other}|elementos[ _-]enviados|bandeja[ _-]de[ _-]salida|cestino|posta[ _-]eliminata|bozze|inviata";
set "other" "${other}|posta[ _-]inviata|posta[ _-]in[ _-]uscita|tutti[ _-]i[ _-]messaggi|lixeira|itens[ _-]excluídos|rascunhos";
set "other" "${other}|enviadas|itens[ _-]enviados|caixa[ _-]de[ _-]saída|prullenbak|verwijderde[ _-]items|concepten";
set "other" "${other}|verzonden|verzonden[ _-]items|postvak[ _-]uit|papperskorgen|utkast|skickat";
set "other" "${other}|kosz|wersje[ _-]robocze|wysłane|koš|koncepty|odeslané";
# End of the names.

if environment :matches "imap.user" "*" { set "user" "${1}"; }
if environment :matches "vnd.dovecot.mailbox-to" "*" { set "to" "${1}"; }
# An upload comes from no folder, though Dovecot names its target here.
if allof (environment :is "imap.cause" "COPY", environment :matches "vnd.dovecot.mailbox-from" "*") {
  set "from" "${1}";
}

# Dovecot 2.3 compares strings by case, and the names above are in lower case.
set :lower "to_name" "${to}";
set :lower "from_name" "${from}";

# A special use overrules a name.
if specialuse_exists "${to}" "\\Junk" { set "to_name" "junk"; }
if allof (not string :is "${from}" "", specialuse_exists "${from}" "\\Junk") { set "from_name" "junk"; }

# Most moves have nothing to do with Junk, and should not wait for the rest.
if not string :regex ["${to_name}", "${from_name}"] "(^|[./])(${junk})($|[./])" { stop; }

if anyof (
  specialuse_exists "${to}" "\\Trash",
  specialuse_exists "${to}" "\\Drafts",
  specialuse_exists "${to}" "\\Sent"
) {
  stop;
}
if allof (not string :is "${from}" "", specialuse_exists "${from}" "\\Trash") { set "from_name" ""; }

# All that lies below Trash is Trash.
if string :regex "${to_name}" "(^|[./])(${other})($|[./])" { stop; }
if string :regex "${from_name}" "(^|[./])(${other})($|[./])" { set "from_name" ""; }

# Junk/Not spam is good mail, so only what follows such a name counts.
if string :regex "${to_name}" "^.*[./](${good})($|[./].*)" { set "to_name" "${2}"; }
if string :regex "${from_name}" "^.*[./](${good})($|[./].*)" { set "from_name" "${2}"; }

if string :regex "${from_name}" "(^|[./])(${junk})($|[./])" {
  if not string :regex "${to_name}" "(^|[./])(${junk}|${sorted_spam})($|[./])" {
    pipe :copy "spamguard-report" ["ham", "${user}"];
  }
} elsif string :regex "${to_name}" "(^|[./])(${junk})($|[./])" {
  pipe :copy "spamguard-report" ["spam", "${user}"];
}
