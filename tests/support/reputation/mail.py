"""Mail between Ann, who is our user, and Pat, who is not."""

ANN, BOB, PAT = "ann@example.com", "bob@example.com", "pat@client.example"
SENT_ID = "<plans.1@example.com>"


def message(author=PAT, fields=""):
    return f"From: {author}\r\n{fields}Subject: Plans\r\n\r\nShall we meet at noon?\r\n".encode()


def reply(author=PAT, fields=""):
    return message(author, f"In-Reply-To: {SENT_ID}\r\n{fields}")
