"""Opening a ledger's database, and saying what went wrong with it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from pymongo import MongoClient
from pymongo.errors import ConfigurationError, OperationFailure, PyMongoError

from learngate.events.errors import Error, InvalidInput, Refused, Unavailable
from learngate.events.store.schema import DATABASE, NEWER_VIEWS, Db, Document

UNAUTHORIZED, _BAD_CREDENTIALS = 13, 18


def open_database(uri: str, patience: float = 3.0) -> Db:
    """The database that `uri` names, or `learngate`. Close it with `db.client.close()`."""
    try:
        client: MongoClient[Document] = MongoClient(
            uri,
            # Majority throughout: a head that a failover rolls back would leave a gap in the chain.
            w="majority",
            readConcernLevel="majority",
            readPreference="primary",
            serverSelectionTimeoutMS=int(patience * 1000),
            connectTimeoutMS=int(patience * 1000),
            socketTimeoutMS=20_000,
            tz_aware=True,
            # A document that someone damaged must reach the audit, not crash its cursor.
            unicode_decode_error_handler="replace",
            datetime_conversion="DATETIME_AUTO",
        )
    except (ConfigurationError, ValueError):
        # The driver's message may quote the password.
        raise InvalidInput(
            "The MongoDB address is not valid, or its host is unknown. Set LEARNGATE_URI to "
            "mongodb://USER:PASSWORD@HOST/DATABASE, with special characters percent-encoded.",
            "bad_uri",
        ) from None
    return client.get_default_database(DATABASE)


def without_credentials(uri: str) -> str:
    return re.sub(r"(?<=://).*@", "", uri).partition("?")[0]


def brief(error: BaseException) -> str:
    """A driver's error without its dump of the topology or of the command, which may hold a text."""
    if isinstance(error, OperationFailure):
        return f"MongoDB error {error.code} {(error.details or {}).get('codeName', '')}".rstrip()
    return re.split(r" \(configured timeouts|, Timeout:", str(error))[0][:200]


def translate(error: PyMongoError) -> Error:
    if isinstance(error, OperationFailure) and error.code == _BAD_CREDENTIALS:
        return InvalidInput("MongoDB rejected the user name or password. Check LEARNGATE_URI.", "bad_credentials")
    newer = next((view for view in NEWER_VIEWS if f'"{view}"' in str(error)), None)
    if isinstance(error, OperationFailure) and error.code == UNAUTHORIZED and newer:
        return Refused(
            f"This MongoDB user may not use the view `{newer}`. If its role should, an earlier release made that "
            "role: run `learngate setup` again as an administrator.",
            "forbidden",
        )
    if isinstance(error, OperationFailure) and error.code == UNAUTHORIZED:
        return Refused(
            "This role may not do that. On the local database the key's role decides: use another key, such as "
            "`--as operator`. With LEARNGATE_URI its MongoDB user's role decides: use another of the users that "
            "`learngate setup --users` makes.",
            "forbidden",
        )
    return Unavailable(
        f"The database is unreachable ({brief(error)}). Start it with `learngate up --detach`, or check LEARNGATE_URI."
    )


@contextmanager
def translate_errors() -> Iterator[None]:
    """Turn the driver's errors into learngate's. Also a decorator."""
    try:
        yield
    except PyMongoError as error:
        raise translate(error) from None
