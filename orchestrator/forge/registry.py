"""The forges that the settings name, and the repositories that Hydra may work in."""

from functools import cached_property

from orchestrator.errors import HydraError
from orchestrator.forge.base import Forge, ForgeError
from orchestrator.forge.local import LocalForge
from orchestrator.pipeline.run import LOCAL
from orchestrator.settings import Settings, split_list
lazy from orchestrator.forge.forgejo import Forgejo
lazy from orchestrator.forge.github import GitHub


class Forges:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        given = {
            "forgejo": settings.forgejo_url or settings.forgejo_token,
            "github": settings.github_token or settings.github_app_id or settings.github_app_key,
        }
        self.names = [name for name, configured in given.items() if configured]

    def check(self) -> None:
        """Refuse settings that a service could not work with."""
        settings = self._settings
        if not self.names:
            raise HydraError(
                "Name a forge: set HYDRA_FORGEJO_URL and HYDRA_FORGEJO_TOKEN, or HYDRA_GITHUB_TOKEN."
            )
        if "forgejo" in self.names and not (settings.forgejo_url and settings.forgejo_token):
            raise HydraError("Set both HYDRA_FORGEJO_URL and HYDRA_FORGEJO_TOKEN.")
        if bool(settings.github_app_id) != bool(settings.github_app_key):
            raise HydraError("Set both HYDRA_GITHUB_APP_ID and HYDRA_GITHUB_APP_KEY.")
        if not self.patterns:
            raise HydraError("Set HYDRA_REPOS to the repositories that Hydra may work in.")

    @cached_property
    def patterns(self) -> list[tuple[str, str]]:
        """Each entry of HYDRA_REPOS, with its forge."""
        patterns = []
        for entry in split_list(self._settings.repos):
            forge, _, pattern = entry.rpartition(":")
            if not forge and len(self.names) != 1:
                raise HydraError(f"HYDRA_REPOS: with two forges, write github:{entry} or forgejo:{entry}.")
            if forge and forge not in self.names:
                raise HydraError(f"HYDRA_REPOS names {entry}, but {forge} has no token.")
            patterns.append((forge or self.names[0], pattern))
        return patterns

    def allows(self, forge: str, repo: str) -> bool:
        repo = repo.lower()
        return not {(forge, repo), (forge, repo.partition("/")[0] + "/*")}.isdisjoint(self.patterns)

    def source(self, name: str) -> Forge | LocalForge:
        if name == LOCAL and self._settings.local_repo:
            return LocalForge(self._settings.local_repo, self._settings.local_base)
        return self[name]

    def __getitem__(self, name: str) -> Forge:
        if name not in self.names:
            raise ForgeError(f"Hydra's settings no longer name the forge {name}.")
        return self._github if name == "github" else self._forgejo

    @cached_property
    def _forgejo(self) -> Forge:
        settings = self._settings
        return Forgejo(
            settings.forgejo_url or "",
            settings.forgejo_token,
            approver_token=settings.forgejo_approver_token or None,
            timeout=settings.forge_seconds,
        )

    @cached_property
    def _github(self) -> Forge:
        settings = self._settings
        return GitHub(
            settings.github_url,
            token=settings.github_token or None,
            app_id=settings.github_app_id or None,
            app_key=settings.github_app_key or None,
            approver_token=settings.github_approver_token or None,
            timeout=settings.forge_seconds,
        )
