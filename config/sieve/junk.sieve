# File as Junk what spamguard has already marked as spam.
require ["envelope", "fileinto", "mailbox", "subaddress", "variables"];

if envelope :user :matches "to" "*" { set "user" "${1}"; }
if envelope :domain :matches "to" "*" { set "domain" "${1}"; }

# X-Spam-For names the members of an alias for whom the copy that they share is spam.
# X-Spamguard-Status means shadow mode, in which any such mark is somebody else's.
if allof (anyof (header :is "X-Spam-Flag" "YES", header :is "X-Spam-For" "${user}@${domain}"),
          not exists "X-Spamguard-Status") {
    fileinto :create "Junk";
    stop;
}
