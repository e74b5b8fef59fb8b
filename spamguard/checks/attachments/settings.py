"""The [attachment] tables: which files, for whom, and what follows if a message carries one."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from spamguard.settings import Settings, named_tables
from spamguard.settings.owners import Scoped

MAX_ATTACHMENT_POINTS = 10  # For one policy and for all together: twice the default tag_at.
MAX_PATTERNS = 200  # In one policy.
MAX_PATTERN_CHARACTERS = 100
KINDS = ("disguised", "programs", "scripts")

_EXTENSION = re.compile(r"(?:\*?\.)?[^\s.*?/\\,;]+(?:\.[^\s.*?/\\,;]+)*")
_TYPE = re.compile(r"[\w.+*-]+/[\w.+*-]+", re.ASCII)


class AttachmentPolicy(Scoped, frozen=True, forbid_unknown_fields=True):
    names: Annotated[
        tuple[str, ...], Meta(description="Whole file names, in which `*` is any text and `?` any character.")
    ] = ()
    extensions: Annotated[tuple[str, ...], Meta(description='How a name ends: `["iso", "tar.gz"]`.')] = ()
    types: Annotated[
        tuple[str, ...], Meta(description='What the content really is: `["application/pdf", "video/*"]`.')
    ] = ()
    kinds: Annotated[
        tuple[str, ...],
        Meta(description="The files of a default policy: `disguised`, `programs`, `scripts`."),
    ] = ()
    points: Annotated[
        Annotated[float, Meta(gt=0, le=MAX_ATTACHMENT_POINTS)] | None,
        Meta(description=f"Added to the score. All policies together add {MAX_ATTACHMENT_POINTS} at most."),
    ] = None
    action: Annotated[
        Literal["tag", "quarantine", "reject"] | None,
        Meta(description="In place of points: do at least this to the message."),
    ] = None
    lifts: Annotated[
        tuple[str, ...],
        Meta(description="Policies that do not apply to this one's files, or to any file if it names none."),
    ] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_patterns()
        effects = 2 - [self.points, self.action].count(None)
        if effects > 1:
            raise ValueError("has both points and an action; keep one")
        if not effects and not self.lifts:
            raise ValueError('does nothing; give it points = 3, action = "tag" or lifts = ["programs"]')
        if effects and not self.patterns:
            raise ValueError(
                'names no files; give it names, extensions, types or kinds. All is names = ["*"]'
            )

    @property
    def patterns(self) -> tuple[str, ...]:
        return self.names + self.extensions + self.types + self.kinds

    def _check_patterns(self) -> None:
        if len(self.patterns) > MAX_PATTERNS:
            raise ValueError(f"has more than {MAX_PATTERNS} patterns; split it")
        for pattern in self.patterns:
            if not 0 < len(pattern.strip()) <= MAX_PATTERN_CHARACTERS:
                raise ValueError(f"{pattern[:20]!r} must have 1 to {MAX_PATTERN_CHARACTERS} characters")
        for name in self.names:
            if "/" in name or "\\" in name:
                raise ValueError(f'{name!r} has a slash; write a name without folders, like "invoice*.zip"')
        for extension in self.extensions:
            if not _EXTENSION.fullmatch(extension.strip()):
                raise ValueError(f'{extension!r} is not an extension; write them like ["iso", "img"]')
        for media_type in self.types:
            if not _TYPE.fullmatch(media_type.strip()):
                raise ValueError(f'{media_type!r} is not a content type; write it like "application/pdf"')
        for kind in self.kinds:
            if kind not in KINDS:
                raise ValueError(f"{kind!r} is not a kind of file; choose from {', '.join(KINDS)}")


DEFAULT_POLICIES = {kind: AttachmentPolicy(kinds=(kind,), action="tag") for kind in KINDS}


def _validate(settings: Settings) -> None:
    policies = ATTACHMENTS.of(settings)
    for name, policy in policies.items():
        policy.check_references("attachment", name, settings.group, settings.window)
        heading = f'[attachment."{name}"]'
        if name in DEFAULT_POLICIES:
            raise ValueError(f'{heading} is a default policy; choose another name, with lifts = ["{name}"]')
        for other in policy.lifts:
            lifted = policies.get(other) or DEFAULT_POLICIES.get(other)
            if lifted is None or other == name:
                raise ValueError(f"{heading} cannot lift {other!r}; name another table or {', '.join(KINDS)}")
            if lifted.breadth < policy.breadth:
                raise ValueError(
                    f"{heading} cannot lift {other!r}, which it does not inherit; change that one"
                )


ATTACHMENTS = named_tables(
    "attachment",
    AttachmentPolicy,
    "An [attachment policy](rules.md#attachments). It is the site's unless it names an owner.",
    _validate,
)
