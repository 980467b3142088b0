"""S3 and its likes for pyarrow, reached with the endpoint and the keys that Spark was given."""

import re
from collections.abc import Mapping
from functools import lru_cache

from pyarrow import fs

S3_SETTING = (
    r"fs\.s3a\.(bucket\..+\.)?(endpoint|endpoint\.region|access\.key|secret\.key|session\.token|"
    r"path\.style\.access|connection\.ssl\.enabled|aws\.credentials\.provider|assumed\.role\.arn)$"
)

_settings: dict[str, str] = {}


def use_settings(settings: Mapping[str, str]) -> None:
    """Reach S3 from this process with these Hadoop settings, as the session's own JVM does."""
    global _settings
    _settings = dict(settings)


def current_settings() -> dict[str, str]:
    return _settings


def is_s3(location: str) -> bool:
    return bool(re.match(r"s3[an]?://", location))


def open_s3(location: str) -> tuple[fs.FileSystem, str]:
    """Return the file system and the path. As in Spark, `%` and `?` are part of the name."""
    path = location.partition("://")[2].rstrip("/")
    bucket = path.partition("/")[0]
    found = {
        key.removeprefix(prefix): value
        for prefix in ("fs.s3a.", f"fs.s3a.bucket.{bucket}.")
        for key, value in _settings.items()
        if key.startswith(prefix) and value
    }
    return _connect(bucket, frozenset(found.items())), path


@lru_cache(maxsize=32)
def _connect(bucket: str, given: frozenset[tuple[str, str]]) -> fs.FileSystem:
    settings = dict(given)
    if "endpoint" not in settings and "endpoint.region" not in settings:
        # Only this way does pyarrow heed AWS_ENDPOINT_URL, and ask where the bucket lies.
        by_environment = fs.FileSystem.from_uri(f"s3://{bucket}")[0]
        if not (keys := _keys(settings)):
            return by_environment
        return fs.S3FileSystem(region=by_environment.region, **keys)
    scheme, _, host = settings.get("endpoint", "").rstrip("/").rpartition("://")
    is_plain = settings.get("connection.ssl.enabled", "").lower() == "false"
    named = re.search(r"s3[.-](\w+(?:-\w+)+-\d)\.", host)
    return fs.S3FileSystem(
        endpoint_override=host or None,
        scheme=scheme or ("http" if is_plain else "https"),
        region=settings.get("endpoint.region") or (named[1] if named else "us-east-1"),
        force_virtual_addressing=settings.get("path.style.access", "").lower() != "true"
        and not re.fullmatch(r"[\d.:]+", host),
        **_keys(settings),
    )


def _keys(settings: Mapping[str, str]) -> dict[str, str | bool]:
    """Return the credentials. With none, pyarrow looks where Hadoop does: in the environment."""
    provider = settings.get("aws.credentials.provider", "").strip()
    if provider.endswith("AnonymousAWSCredentialsProvider") and "," not in provider:
        return {"anonymous": True}
    if "AssumedRole" in provider and "assumed.role.arn" in settings:
        return {"role_arn": settings["assumed.role.arn"]}
    names = ("access.key", "secret.key", "session.token")
    return {name.replace(".", "_"): settings[name] for name in names if name in settings}
