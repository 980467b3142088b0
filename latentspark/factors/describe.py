"""A sentence on each factor, from a language model at an endpoint that the user names."""

import json
import os
import textwrap
from collections.abc import Sequence
from http.client import HTTPException
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

from latentspark.errors import public_address

KEY_VARIABLE = "LATENTSPARK_API_KEY"  # not another service's, which would go to any address given
_SECONDS = 120
_MOST_LETTERS = 400


def prompt(variables: Sequence[str], sets: Sequence[str]) -> str:
    """Return all that the model is told of a factor."""
    enriched = f" They are enriched in: {', '.join(sets)}." if sets else ""
    return (
        f"A hidden factor in a data set has these top variables: {', '.join(variables)}.{enriched} "
        "In one plain sentence, say what they have in common. If you cannot tell, say so."
    )


def describe(
    endpoint: str, model: str | None, prompts: Sequence[str]
) -> tuple[list[str | None], list[str]]:
    """Return the sentences and any notes. A failure costs the sentences, not the analysis."""
    sentences: list[str | None] = [None] * len(prompts)
    for place, question in enumerate(prompts):
        try:
            sentences[place] = _ask(endpoint, model, question)
        except (
            OSError,
            HTTPException,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
        ) as error:
            cause = error if isinstance(error, OSError) else "its answer is no chat completion"
            return sentences, [
                f"{public_address(endpoint)} did not describe factor {place + 1} or later ones "
                f"({cause}). Check --describe, --describe-model and {KEY_VARIABLE}."
            ]
    return sentences, []


def _ask(endpoint: str, model: str | None, question: str) -> str | None:
    address = urlsplit(endpoint)
    path = address.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
    body = {
        "messages": [{"role": "user", "content": question}],
        "temperature": 0,
        "max_tokens": 100,
    }
    request = Request(
        address._replace(path=f"{path}/chat/completions").geturl(),
        json.dumps(body | ({"model": model} if model else {})).encode(),
        {"Content-Type": "application/json"},
    )
    if key := os.environ.get(KEY_VARIABLE, "").strip():
        request.add_unredirected_header("Authorization", f"Bearer {key}")
    with urlopen(request, timeout=_SECONDS) as response:
        answer = json.loads(response.read(2**20))["choices"][0]["message"]["content"]
    return (
        textwrap.shorten(answer.encode(errors="replace").decode(), _MOST_LETTERS, placeholder="…")
        or None
    )
