"""GitHub's REST API, and what its refusals mean."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import httpx2
from pydantic import TypeAdapter, ValidationError

from harness.errors import GoldenError
from harness.gate.review.client import LOOPBACK
from harness.service.settings import GitHubAccess

_MOST_REDIRECTS, _MOST_PAGES = 3, 100
_LONGEST_WAIT = 3600  # Rate limits reset hourly. A wrong clock must not stop the outbox for longer.
_ADVICE = {
    401: "Replace GOLDEN_GITHUB_TOKEN.",
    403: "Let GOLDEN_GITHUB_TOKEN write commit statuses and pull requests, and read contents.",
    404: "Check the project's repository, and that GOLDEN_GITHUB_TOKEN may see it.",
}


class GitHubError(GoldenError):
    """`status` is 0 if there was no usable answer."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class RateLimited(GitHubError):
    def __init__(self, seconds: float) -> None:
        self.seconds = min(max(seconds, 1), _LONGEST_WAIT)
        super().__init__(f"GitHub's rate limit is reached. Try again in {self.seconds:.0f} s.")


class GitHub:
    def __init__(self, access: GitHubAccess) -> None:
        self._token, self._api = access.token, httpx2.URL(access.api)
        self._http = httpx2.Client(
            base_url=self._api,
            headers={
                "Authorization": f"Bearer {access.token}",
                "Accept": "application/vnd.github+json",
                "X-GitHub-Api-Version": "2022-11-28",
                "User-Agent": "golden-harness",
            },
            timeout=15,  # GitHub itself gives up after 10 s.
            trust_env=self._api.host not in LOOPBACK,
        )

    def close(self) -> None:
        self._http.close()

    def get[T](self, answer: type[T], path: str, **query: str) -> T:
        return _parsed(answer, self._request("GET", httpx2.URL(path, params=query)))

    def send[T](self, answer: type[T], method: str, path: str, body: Any) -> T:
        return _parsed(answer, self._request(method, path, body))

    def pages[T](self, answer: type[T], path: str, **query: str) -> Iterator[T]:
        url = httpx2.URL(path, params={**query, "per_page": "100"})
        for _ in range(_MOST_PAGES):
            response = self._request("GET", url)
            yield _parsed(answer, response)
            if "next" not in response.links:
                return
            url = self._on_the_same_host(response, response.links["next"]["url"])
        raise GitHubError(f"{path} has over {_MOST_PAGES} pages. Open a smaller pull request.", 422)

    def _request(self, method: str, url: httpx2.URL | str, body: Any = None) -> httpx2.Response:
        try:
            response = self._http.request(method, url, json=body)
            # A renamed repository redirects. httpx2 would turn a POST into a GET, and go to any host.
            for _ in range(_MOST_REDIRECTS):
                if response.has_redirect_location:
                    url = self._on_the_same_host(response, response.headers["location"])
                    response = self._http.request(method, url, json=body)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise GitHubError(
                f"cannot reach {self._api} ({type(error).__name__}). Check the server's network."
            ) from None
        if response.is_success:
            return response
        status, message = response.status_code, response.reason_phrase
        with suppress(ValueError, KeyError, TypeError):
            message = f"{response.json()['message']} {response.json().get('errors', '')}".strip()
        if (seconds := _wait(response, message)) is not None:
            raise RateLimited(seconds)
        said = message.replace(self._token, "[token]")[:300].rstrip(".")
        raise GitHubError(f"GitHub answered {status}: {said}. {_ADVICE.get(status, '')}".strip(), status)

    def _on_the_same_host(self, response: httpx2.Response, link: str) -> httpx2.URL:
        url = response.url.join(link)
        if (url.scheme, url.netloc) != (self._api.scheme, self._api.netloc):
            raise GitHubError("GitHub pointed to another host, which gets no token. Check GOLDEN_GITHUB_API.")
        return url


def _wait(response: httpx2.Response, message: str) -> float | None:
    """The seconds that a rate limit asks for, or None. Every answer has x-ratelimit-reset, limit or not."""
    if response.status_code not in (403, 429):
        return None
    after, reset = (response.headers.get(name, "") for name in ("retry-after", "x-ratelimit-reset"))
    if after.isdecimal():
        return int(after)
    if response.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return int(reset) - time.time() + 1
    # A secondary limit may come with neither header.
    return 60 if after or response.status_code == 429 or "rate limit" in message.lower() else None


def _parsed[T](answer: type[T], response: httpx2.Response) -> T:
    try:
        return TypeAdapter(answer).validate_json(response.content)
    except ValidationError:
        raise GitHubError("the answer is not one of GitHub's API. Check GOLDEN_GITHUB_API.") from None
