import asyncio

import httpx2

from harness.service.app import create
from harness.service.guard import session_cookie
from harness.service.settings import Settings


def test_with_the_database_down_every_answer_says_so(tmp_path):
    settings = Settings(database=f"sqlite:///{tmp_path}/unmounted/golden.db", url="http://127.0.0.1")
    client = httpx2.AsyncClient(
        transport=httpx2.ASGITransport(create(settings)),
        base_url=settings.url,
        headers={"Authorization": "Bearer token"},
        cookies={session_cookie(settings): "session"},
    )
    typed = client.post("/p/compiler/runs/1/decisions", data={"action": "reject", "comment": "It may wrap"})
    for request in (*map(client.get, ("/api/v1/projects", "/health", "/p/compiler")), typed):
        answer = asyncio.run(request)
        assert answer.status_code == 503 and "database does not answer" in answer.text
    assert "It may wrap" in answer.text
