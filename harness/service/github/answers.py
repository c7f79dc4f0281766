"""The parts of GitHub's answers that are used."""

from pydantic import BaseModel

from harness.gate.review.api_models import Sha


class Named(BaseModel):
    sha: Sha


class User(BaseModel):
    login: str = ""  # The author of a commit may be an empty object.


class CommitStatus(BaseModel):
    context: str
    state: str
    description: str | None
    target_url: str | None


class Comment(BaseModel):
    id: int
    body: str = ""
    user: User | None


class GitHubRepository(BaseModel):
    full_name: str
    default_branch: str


class Branch(Named):
    ref: str
    repo: GitHubRepository | None  # None once a fork is deleted.


class PullRequest(BaseModel):
    number: int
    user: User | None
    head: Branch
    base: Branch


class Reference(BaseModel):
    object: Named


class CommitAuthor(BaseModel):
    email: str = ""


class Written(BaseModel):
    message: str
    author: CommitAuthor | None
    tree: Named


class GitCommit(Written):
    parents: list[Named]


class GitHubCommit(Named):
    commit: Written
    author: User | None
    parents: list[Named]


class Comparison(BaseModel):
    merge_base_commit: Named
    commits: list[GitHubCommit]


class TreeEntry(Named):
    path: str
    mode: str
    size: int = 0


class GitTree(BaseModel):
    tree: list[TreeEntry]
    truncated: bool


class Blob(BaseModel):
    content: str  # Base64.
