"""The parts of GitHub's answers that are used."""

from pydantic import BaseModel

from harness.gate.review.api_models import Commit as Sha


class Named(BaseModel):
    sha: Sha


class User(BaseModel):
    login: str = ""  # The author of a commit may be an empty object.


class Status(BaseModel):
    context: str
    state: str
    description: str | None
    target_url: str | None


class Comment(BaseModel):
    id: int
    body: str = ""
    user: User | None


class Repository(BaseModel):
    full_name: str
    default_branch: str


class Branch(Named):
    ref: str
    repo: Repository | None  # None once a fork is deleted.


class PullRequest(BaseModel):
    number: int
    user: User | None
    head: Branch
    base: Branch


class Reference(BaseModel):
    object: Named


class Signature(BaseModel):
    email: str = ""


class Written(BaseModel):
    message: str
    author: Signature | None
    tree: Named


class GitCommit(Written):
    parents: list[Named]


class Commit(BaseModel):
    commit: Written
    author: User | None
    parents: list[Named]


class Comparison(BaseModel):
    merge_base_commit: Named
    commits: list[Commit]


class Entry(Named):
    path: str
    mode: str
    size: int = 0


class Tree(BaseModel):
    tree: list[Entry]
    truncated: bool


class Blob(BaseModel):
    content: str  # Base64.
