"""Showing a URL without its secrets."""

import re

# An `@` ends a login, unless it stands in a value: after a host and a `=`.
_LOGIN = re.compile(r"(?:.*?@)??(?=(?:[\w.-]+|\[[^]]+])(?::\d+)?[/?][^@]*=)|.*@|", re.DOTALL)
_PASSWORD = re.compile(r"(?is)((?:(?:pass|pw|token|key|auth|secret|sig|cred)\w*|\bp)=).*?(?=[&;?]\w+=|\Z)")


def without_secrets(url: str) -> str:
    """The URL as it may be shown, without its password and the values of its query.

    Cameras take a password before the host, under any name in the query, or as a `password=` in the path.
    """
    scheme, mark, rest = url.partition("://")
    if not mark:
        return url
    path, question, query = _PASSWORD.sub(r"\1***", _LOGIN.sub("", rest, count=1)).partition("?")
    names = (re.match(r"[\w.-]+=(?!=*$)|", part) for part in query.split("&"))
    hidden = "&".join(f"{name[0]}***" for name in names if name)
    return f"{scheme}://{path}{question}{hidden if query else ''}"
