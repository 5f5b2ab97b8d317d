"""Shares ratings between devices through a secret Gist. Requests and comments stay local."""

import asyncio
import re
from itertools import count
from typing import Any

import msgspec
from msgspec import Struct

from octitui.display import as_json
from octitui.errors import OctituiError, SetupError
from octitui.skills.records import Feedback, Tally
from octitui.skills.service import Skills
from octitui.tools.service_calls import Service, ServiceError

DESCRIPTION, TOKEN, PAGE = "octitui ratings", "GITHUB_TOKEN", 100


class _Ratings(Struct):
    """One device's file. No other device writes to it."""

    skills: dict[str, Tally]
    feedback: list[Feedback] = []

    def __post_init__(self) -> None:
        for each in self.skills.values():
            counts = each.runs, each.milliseconds, each.tokens, abs(each.thumbs)
            if not (0 <= each.successes <= each.runs and all(0 <= n < 10**15 for n in counts)):
                raise ValueError("its counts are impossible")


class RatingGist:
    def __init__(self, skills: Skills) -> None:
        self._config, self._records = skills.config, skills.records
        if not (token := self._config.secrets.get(TOKEN)):
            fix = self._config.secrets.how_to_change(TOKEN)
            raise SetupError(f"Syncing ratings needs a GitHub token with the gist scope. {fix}")
        self._service = Service(skills.http, "GitHub", [token])
        self._headers = {
            "Authorization": f"Bearer {token}",
            "Accept": "application/vnd.github+json",
        }
        self._id = self._config.settings.rating.gist_id

    async def _call(self, method: str, path: str, **options: Any) -> Any:
        url = f"{self._config.settings.rating.api_url.rstrip('/')}/gists{path}"
        try:
            return await self._service.json(method, url, headers=self._headers, **options)
        except ServiceError as error:
            if error.status == 404 and path:
                fix = "Check the token, or remove rating.gistId from config.yaml to start another."
                raise OctituiError(f"GitHub has no Gist {self._id}. {fix}") from error
            raise

    async def _find(self) -> str:
        for page in count(1) if not self._id else ():
            gists = await self._call("GET", "", params={"per_page": PAGE, "page": page})
            ours = (g for g in gists if g.get("description") == DESCRIPTION and not g.get("public"))
            if (found := next((str(gist["id"]) for gist in ours), "")) or len(gists) < PAGE:
                return found
        return self._id

    async def _remember(self, gist_id: str) -> None:
        if gist_id != self._id:
            self._id = gist_id
            await asyncio.to_thread(self._config.save, {("rating", "gistId"): gist_id})

    async def pull(self, dry_run: bool = False) -> tuple[int, list[str]]:
        """How many other devices it read, and what it could not."""
        if not (gist_id := await self._find()):
            return 0, []
        files = (await self._call("GET", f"/{gist_id}")).get("files") or {}
        own, _ = await self._records.own_tallies()
        devices, problems = 0, []
        for name, file in files.items():
            if not (named := re.fullmatch(r"ratings-(\w[\w-]*)\.json", name)) or named[1] == own:
                continue
            content = file.get("content") or ""
            if file.get("truncated"):  # GitHub sends only the first megabyte of a file
                content = (await self._service.request("GET", file["raw_url"])).text
            try:
                ratings = msgspec.json.decode(content, type=_Ratings)
            except ValueError as error:
                problems.append(f"{name} in the Gist is damaged ({error}), and was passed over.")
                continue
            devices += 1
            if not dry_run:
                await self._records.set_tallies(named[1], ratings.skills)
                await self._records.add_feedback(ratings.feedback)
        if not dry_run:
            await self._remember(gist_id)
        return devices, problems

    async def push(self, dry_run: bool = False) -> int:
        """How many skills' ratings it wrote."""
        device, tallies = await self._records.own_tallies()
        feedback = [msgspec.structs.replace(f, comment="") for f in await self._records.feedback()]
        files = {f"ratings-{device}.json": {"content": as_json(_Ratings(tallies, feedback))}}
        if dry_run:
            return len(tallies)
        if gist_id := await self._find():
            await self._call("PATCH", f"/{gist_id}", json={"files": files})
        else:
            new = {"description": DESCRIPTION, "public": False, "files": files}
            gist_id = str((await self._call("POST", "", json=new))["id"])
        await self._remember(gist_id)
        return len(tallies)
