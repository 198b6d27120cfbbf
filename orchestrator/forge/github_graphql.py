"""What only GitHub's GraphQL API can do: make a draft ready, and say which threads are resolved."""

from collections.abc import Callable

from msgspec import Struct, field

from orchestrator.forge import wire
from orchestrator.forge.base import Comment, ForgeError, NotFound, RateLimited, ReviewThread, Unavailable
from orchestrator.forge.rest import MAX_PAGES, TOO_QUICK, Reply

Send = Callable[[dict[str, object]], Reply]

_MARK_READY = """
mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }
"""
_COMMENTS = """
fragment comments on PullRequestReviewCommentConnection {
  pageInfo { hasNextPage endCursor }
  nodes { fullDatabaseId body author { __typename login } }
}
"""
_THREADS = """
query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { id path line originalLine isResolved comments(first: 100) { ...comments } }
    }
  } }
}
"""
_MORE_COMMENTS = """
query($id: ID!, $after: String) {
  node(id: $id) { ... on PullRequestReviewThread { comments(first: 100, after: $after) { ...comments } } }
}
"""


class _Error(Struct):
    message: str
    type: str = ""


class _Errors(Struct):
    errors: list[_Error] = []


class _Data[T](Struct):
    data: T


class _PageInfo(Struct, rename="camel"):
    has_next_page: bool
    end_cursor: str | None


class _Page[T](Struct, rename="camel"):
    page_info: _PageInfo
    nodes: list[T]


class _Author(Struct):
    login: str
    kind: str = field(name="__typename")


class _Comment(Struct, rename="camel"):
    full_database_id: str
    body: str
    author: _Author | None

    def value(self) -> Comment:
        # GraphQL leaves "[bot]" off, which would let an App pass for the person of the same name.
        who = self.author
        author = wire.GHOST if who is None else who.login + ("[bot]" if who.kind == "Bot" else "")
        return Comment(id=int(self.full_database_id), author=author, body=self.body)


class _Thread(Struct, rename="camel"):
    comments: _Page[_Comment]
    id: str = ""
    path: str = ""
    line: int | None = None
    original_line: int | None = None
    is_resolved: bool = False


class _Pull(Struct, rename="camel"):
    review_threads: _Page[_Thread]


class _Repository(Struct, rename="camel"):
    pull_request: _Pull


class _Threads(Struct):
    repository: _Repository


class _Node(Struct):
    node: _Thread


def _ask(send: Send, query: str, **variables: object) -> Reply:
    """GraphQL reports failures inside a 200."""
    reply = send({"query": query, "variables": variables})
    if errors := reply.read(_Errors).errors:
        message = f"{reply.request}: " + "; ".join(error.message for error in errors)[:500]
        kinds = {error.type for error in errors}
        if kinds & {"RATE_LIMITED", "RATE_LIMIT"} or TOO_QUICK in message:
            raise RateLimited(message, reply.wait())
        if kinds & {"INTERNAL", "SERVICE_UNAVAILABLE"} or "Something went wrong" in message:
            raise Unavailable(message)
        raise NotFound(message) if "NOT_FOUND" in kinds else ForgeError(message)
    return reply


def _all[T](page: _Page[T], following: Callable[[str | None], _Page[T]]) -> list[T]:
    nodes = []
    for _ in range(MAX_PAGES):
        nodes += page.nodes
        if not page.page_info.has_next_page:
            return nodes
        page = following(page.page_info.end_cursor)
    raise ForgeError(f"POST /graphql: more than {MAX_PAGES} pages")


def mark_ready(send: Send, node_id: str) -> None:
    _ask(send, _MARK_READY, id=node_id)


def threads(send: Send, repo: str, number: int) -> list[ReviewThread]:
    owner, _, name = repo.partition("/")

    def page(after: str | None) -> _Page[_Thread]:
        reply = _ask(send, _THREADS + _COMMENTS, owner=owner, name=name, number=number, after=after)
        return reply.read(_Data[_Threads]).data.repository.pull_request.review_threads

    def value(thread: _Thread) -> ReviewThread:
        def more(after: str | None) -> _Page[_Comment]:
            reply = _ask(send, _MORE_COMMENTS + _COMMENTS, id=thread.id, after=after)
            return reply.read(_Data[_Node]).data.node.comments

        return ReviewThread(
            id=thread.id,
            path=thread.path,
            line=thread.line or thread.original_line or 0,
            resolved=thread.is_resolved,
            comments=tuple(comment.value() for comment in _all(thread.comments, more)),
        )

    return [value(thread) for thread in _all(page(None), page)]
