"""A judge behind an OpenAI-compatible endpoint."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from ...errors import InputError
from ...thinking import visible
from .rubric import Answer, Messages

_YES_OR_NO = re.compile(r"\W*(?:answer\W+)?(yes|no)\s*(?:$|[^\w\s/|])(?!\W*(?:or\W+)?(?:yes|no)\W*$)", re.IGNORECASE)
_REQUEST = {"temperature": 0, "max_completion_tokens": 16}
# Every other request would be refused too.
_FATAL = {401: "It wants a key, or another one", 403: "The key is not allowed", 404: "Check the address and the model"}


@dataclass(frozen=True)
class Endpoint:
    """`model` at `url`, such as http://127.0.0.1:8080/v1. A key is sent only if `key_env` names its variable.

    `options` go into each request. A None takes one of ours out: `temperature` is 0, and `max_completion_tokens` 16.
    """

    url: str
    model: str
    _: KW_ONLY
    key_env: str | None = field(default=None, repr=False)
    concurrency: int = 4
    timeout: float = 60
    retries: int = 4
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        address = urlsplit(self.url)
        if address.username or address.password or address.query:
            raise InputError("The endpoint's address is stored, so it cannot hold a key. Name a variable that does.")
        if address.scheme not in ("http", "https") or not address.hostname:
            raise InputError("An endpoint's address begins with http:// or https://, as in http://127.0.0.1:8080/v1.")
        if self.key_env is not None and not os.environ.get(self.key_env, "").strip():
            raise InputError("The variable that was named for the key is not set. Give its name, not the key itself.")
        if not (1 <= self.concurrency <= 256 and self.timeout > 0 and self.retries >= 0):
            raise InputError("concurrency is 1 to 256, the timeout is above zero, and retries are zero or more.")

    @property
    def name(self) -> str:
        return f"{self.model} at {urlsplit(self.url).netloc}"

    @property
    def identity(self) -> str:
        return json.dumps([self.url.rstrip("/"), self.model, self._request], sort_keys=True)

    @property
    def _request(self) -> dict[str, Any]:
        return {name: value for name, value in {**_REQUEST, **self.options}.items() if value is not None}

    def answer(self, prompts: Sequence[Messages]) -> list[Answer]:
        client = self._client()
        pool = ThreadPoolExecutor(self.concurrency)
        try:
            return list(pool.map(partial(self._ask, client), prompts))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            client.close()

    def _client(self) -> Any:
        import openai

        class Client(openai.OpenAI):
            @property
            def default_headers(self) -> dict[str, Any]:
                """Its own would take the user's OpenAI account and OPENAI_CUSTOM_HEADERS to any address."""
                return {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": self.user_agent}

        # A proxy that the environment names must not get what is meant for a server on this machine.
        address = urlsplit(self.url)
        direct = {f"all://{address.netloc}": None} if _is_this_machine(address.hostname or "") else {}
        return Client(
            base_url=self.url,
            api_key=os.environ[self.key_env].strip() if self.key_env else "none",
            timeout=self.timeout,
            max_retries=self.retries,
            http_client=openai.DefaultHttpxClient(follow_redirects=False, mounts=direct),
        )

    def _ask(self, client: Any, prompt: Messages) -> Answer:
        """The server's own words are never passed on: some repeat the key."""
        import openai

        try:
            completion = client.chat.completions.create(model=self.model, messages=prompt, extra_body=self._request)
            found = _YES_OR_NO.match(visible(completion.choices[0].message.content))
        except openai.APITimeoutError:
            return Answer(None, "it timed out")
        except openai.APIConnectionError:
            raise InputError(f"Cannot reach {self.url}. Is the server running?") from None
        except openai.APIStatusError as error:
            if error.status_code in _FATAL:
                raise InputError(f"{self.url} answered {error.status_code}. {_FATAL[error.status_code]}.") from None
            return Answer(None, f"the server answered {error.status_code}")
        except (AttributeError, IndexError, TypeError, ValueError):
            return Answer(None, "the server's answer was not a chat completion with text")
        return Answer(found[1].lower() == "yes") if found else Answer(None, "it did not answer yes or no")


def _is_this_machine(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified  # servers print their address as 0.0.0.0
