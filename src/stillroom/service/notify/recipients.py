"""The recipients that the config's addresses name, and one attempt to reach one of them."""

import hashlib
import logging
import re
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from smtplib import SMTPException
from typing import Any
from urllib.parse import unquote

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyType
from apprise.logger import NotifyLogEntry
from apprise.plugins import url_to_dict
from apprise.utils.parse import parse_emails, parse_urls
from pydantic import SecretStr

from stillroom.errors import SettingError
from stillroom.service.notify.priority import most_urgent
from stillroom.service.notify.redirects import LossyRedirectError, refusing_lossy_redirects

MAX_CAUSE_CHARACTERS = 300

AppriseFields = dict[str, Any]
"""An address as apprise parses it."""


class Recipient:
    """Messages call it by its place in the config, since its address holds a password."""

    def __init__(self, name: str, key: str, url: str, settings: AppriseFields) -> None:
        self.name = name
        self.key = key
        """What the outbox knows it by: a digest of the address, and then its place in that."""
        self._secrets = _words_of(url)
        self._follows_any_redirect = settings.get("redirect") is True
        self._lock = threading.Lock()
        settings = settings | {"optional": False}  # which would report a failure as success
        if (ordinary := _service(settings)) is None:
            raise SettingError(f"{name} is not an address that apprise understands")
        self._ordinary = ordinary
        urgent = _service(most_urgent(settings, ordinary.template_args))
        self._urgent = ordinary if urgent is None else urgent

    def send(self, title: str, body: str, *, is_alarm: bool) -> str | None:
        """Return why it was not delivered, or None if it was."""
        causes: list[str] = []

        def note(entry: NotifyLogEntry, _: object) -> None:
            # Apprise logs while it handles an exception, which says more than its own words.
            if cause := self._describe(sys.exception()):
                causes.append(cause)
            elif entry.level in ("WARNING", "ERROR"):
                causes.append(self._redact(entry.message))

        redirects = nullcontext() if self._follows_any_redirect else refusing_lossy_redirects()
        with self._lock, redirects:
            is_delivered = Apprise(self._urgent if is_alarm else self._ordinary).notify(
                body,
                title,
                NotifyType.FAILURE if is_alarm else NotifyType.WARNING,
                body_format="text",  # so that apprise escapes names for services that take HTML
                log_callback=note,
                log_level=logging.DEBUG,
            )
        if is_delivered:
            return None
        return "; ".join(dict.fromkeys(causes))[:MAX_CAUSE_CHARACTERS] or "apprise gives no cause"

    def _describe(self, error: BaseException | None) -> str | None:
        """The innermost cause. The outer ones quote the address."""
        for cause in reversed(list(_chain(error))):
            if isinstance(cause, LossyRedirectError):
                return str(cause)
            if isinstance(cause, TimeoutError):
                return "the server does not answer"
            if isinstance(cause, SMTPException):
                return self._redact(f"the mail server says {cause}")
            if isinstance(cause, OSError) and cause.strerror:
                return self._redact(f"the server cannot be reached: {cause.strerror}")
        return None

    def _redact(self, text: str) -> str:
        return " ".join(self._secrets.sub("…", text).split()).removesuffix(".")


def find_recipients(urls: Sequence[SecretStr]) -> list[Recipient]:
    """An entry may hold several addresses, and an address several topics, chats or mailboxes."""
    logger = logging.getLogger("apprise")
    logger.propagate = False  # it logs addresses
    logger.setLevel(logging.DEBUG)
    found: dict[str, Recipient] = {}
    for number, secret in enumerate(urls, 1):
        url, name = secret.get_secret_value(), f"notify.urls[{number}]"
        addresses = [url_to_dict(address) for address in parse_urls(url)]
        if not addresses or not all(addresses):
            raise SettingError(f"{name} is not an address that apprise understands")
        parts = [part for address in addresses for part in _split(address)]
        digest = hashlib.sha256(url.encode()).hexdigest()[:16]
        for place, part in enumerate(parts, 1):
            key, label = f"{digest}/{place}", f"{name}, recipient {place}"
            found.setdefault(key, Recipient(label if len(parts) > 1 else name, key, url, part))
    return list(found.values())


def _service(settings: AppriseFields) -> NotifyBase | None:
    return Apprise.instantiate({**settings}, asset=AppriseAsset(async_mode=False))


def _split(settings: AppriseFields) -> list[AppriseFields]:
    """An address for each recipient, unless the service takes them in one request anyway."""
    whole = _service(settings)
    copied = [mailbox for key in ("cc", "bcc") for mailbox in parse_emails(settings.get(key))]
    if whole is None or (len(whole) < 2 and not copied):
        return [settings]
    targets, alone = settings.get("targets") or [], settings
    if "cc" in whole.template_args:
        # A mail server that refuses only some of a mail's recipients counts as having taken it.
        targets, alone = parse_emails(targets), settings | {"cc": None, "bcc": None}
    lists = [[target] for target in targets] or [[]]  # with none, the service has a default
    parts = [alone | {"targets": each} for each in (*lists, *([copy] for copy in copied))]
    is_same_account = all(
        service is not None and service.url_id() == whole.url_id()
        for service in map(_service, parts)
    )
    return parts if is_same_account else [settings]


def _words_of(url: str) -> re.Pattern[str]:
    """Any part of an address may be its secret, even a topic. Short ones count only as words."""
    parts = re.split(r"[/:@,&?\s]+", re.sub(r"\w+://|[?&][^=&]*=", " ", url))
    words = sorted({*parts, *map(unquote, parts)} - {""}, key=len, reverse=True)
    patterns = [re.escape(w) if len(w) > 6 else rf"(?<!\w){re.escape(w)}(?!\w)" for w in words]
    return re.compile("|".join(patterns) or "$^", re.IGNORECASE)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
