"""Copies of one text, and users who report them."""

from spamguard.pipeline import feedback
from spamguard.reports import SPAM
from spamguard.site import connect, load_settings
from tests.support.cli.commands import current_home

ENGLISH = """Your parcel could not be delivered this morning because nobody was at home to sign for it.
It will be kept at our depot for three more days and then destroyed. To choose another day,
pay the small handling charge on our page and keep your card ready for the driver."""
CHINESE = """您的包裹今天上午因无人签收而未能送达，现暂存于本市分拣中心，三天之后将被销毁。
如需重新安排派送时间，请登录我们的页面支付少量手续费，并准备好银行卡以便快递员上门核对身份。"""
OTHER = """The choir meets in the small hall this week, as the large one is being painted.
Please bring the blue folder and a pencil, and tell Maria if you need a lift home afterwards."""


def copy(name, text=ENGLISH):
    header = "From: depot@post.example\nSubject: Notice\nContent-Type: text/plain; charset=utf-8\n"
    return f"{header}\n{name},\n{text}\n".replace("\n", "\r\n").encode()


def report(*users, rating=SPAM, raw=None):
    """Each reports their own copy, unless a message is given."""
    home = current_home()
    with connect(home) as connection:
        for user in users:
            address = user and f"{user}@example.com"
            feedback.report(connection, load_settings(home, None), address, raw or copy(user), rating)
