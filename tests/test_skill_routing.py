"""Ranking, the model's choice, and what the chat is told."""
# ruff: noqa: F811  the fixtures are imported

import json

import numpy as np
import pytest

from octitui.errors import OctituiError
from octitui.skills.keywords import Keywords
from octitui.skills.records import Tally
from tests.helpers import call, octitui, spawn
from tests.skill_helpers import (  # noqa: F401
    CHOICE,
    cli,
    listed,
    minilm,
    no_embedder,
    sent_text,
    skills,
    web,
    write_many,
    write_program,
    write_skill,
)
from tests.web_service import Answer

FAILS = 'import sys\nsys.exit("out of order")'
FORECAST = "Gives the weather forecast for a city."


def choose(model, names):
    model.rules.insert(0, {"system": CHOICE, "text": names})


def test_search_ranks_by_meaning_and_answers_each_line(skills, minilm):
    write_many(skills)
    done = octitui("search", "-", "--json", input="\ufeffwill it rain?\r\n\nmy tooth hurts")
    rain, blank, tooth = map(json.loads, done.stdout.splitlines())
    assert (rain[0]["name"], blank, tooth[0]["name"], len(rain)) == ("weather", [], "dentistry", 10)


def test_with_no_embedding_model_it_ranks_by_keywords_and_says_so(skills, no_embedder):
    write_skill(skills, "forecast", FORECAST, "tags: [umbrella]\n")
    done = cli("search", "umbrellas", "--json")
    assert [each["name"] for each in json.loads(done.stdout)] == ["forecast"]
    assert "keywords only" in done.stderr and done.exit_code == 0


def test_replacing_a_row_gives_the_scores_of_a_new_index():
    texts = ["red apples and pears", "green apples", "天气预报"]
    changed = Keywords(texts).with_row(1, "pears pears").with_row(3, "apple pie")
    fresh = Keywords([texts[0], "pears pears", texts[2], "apple pie"])
    for query in ("apple pear", "green", "明天的天气"):
        assert list(changed.scores(query)) == list(fresh.scores(query))
    assert fresh.scores("明天的天气").argmax() == 2


def test_the_rating_follows_the_formula():
    assert Tally().rating == pytest.approx(0.6)
    used = Tally(runs=4, successes=3, milliseconds=4000, tokens=400, thumbs=10)
    assert used.rating == pytest.approx(0.5 * 0.75 + 0.25 * 0.8 + 0.15 * 0.5 + 0.1 * 0.8)


async def test_a_confirmed_request_draws_similar_ones_and_only_one_skill_is_embedded(
    chat, skills, minilm
):
    write_many(skills)
    engine, embedded = chat.engine, []
    assert (await engine.route("check the northern hives"))[0].name == "beekeeping"
    query = "how is project falcon doing this quarter?"
    assert (await engine.route(query))[0].name != "pottery"
    embed = engine.embedder.embed
    engine.embedder.embed = lambda texts: embedded.extend(texts) or embed(texts)
    await engine.skills.rate("pottery", True, query="status of project falcon")
    assert (await engine.route(query))[0].name == "pottery"
    assert len(embedded) == 4 and all("pottery" in t or "falcon" in t for t in embedded)
    await engine.skills.rate("pottery", False, query="status of project falcon")
    assert (await engine.route(query))[0].name != "pottery"


async def test_a_provider_embeds_and_its_failure_falls_back_to_keywords(
    chat, skills, web, monkeypatch
):
    def embed(request):
        rows = [[3.0 * ("weather" in t or "rain" in t), 1] for t in request.json["input"]]
        return {"data": [{"index": n, "embedding": row} for n, row in enumerate(rows)][::-1]}

    write_skill(skills, "forecast", FORECAST)
    web.on("POST /embeddings", embed)
    monkeypatch.setenv("HOSTED_VLLM_API_BASE", web.url)
    chat.configure("lanes: {embedding: hosted_vllm/small}")
    assert np.allclose(
        await chat.engine.embedder.embed(["rain", "x"]), [[0.9487, 0.3162], [0, 1]], atol=1e-3
    )
    assert (await chat.engine.route("rain"))[0].name == "forecast"
    web.on("POST /embeddings", Answer({"error": {"message": "no"}}, 400))
    ranking = await (await chat.engine.skills.router()).rank("city weather")
    assert ranking.best(1)[0].name == "forecast" and "hosted_vllm/small" in ranking.problem
    with pytest.raises(OctituiError, match="embedding lane"):
        await chat.engine.embedder.embed(["x"])


async def test_litellm_translates_for_a_provider_with_its_own_dialect(chat, web, monkeypatch):
    web.on("POST .*:batchEmbedContents", {"embeddings": [{"values": [3, 4]}, {"values": [0, 2]}]})
    monkeypatch.setenv("GEMINI_API_BASE", web.url)
    monkeypatch.setenv("GEMINI_API_KEY", "for-tests")
    chat.configure("lanes: {embedding: gemini/gemini-embedding-001}")
    assert np.allclose(await chat.engine.embedder.embed(["a", "b"]), [[0.6, 0.8], [0, 1]])


def test_ask_prints_the_skills_answer_and_counts_the_run(skills, model, minilm):
    write_program(skills, "forecast", FORECAST)
    choose(model, "forecast")
    refused = cli("ask", "-m", "openai/scripted", "will it rain in Oslo?")
    assert refused.exit_code == 1 and "--yes" in refused.stderr and not refused.stdout
    done = cli("ask", "-m", "openai/scripted", "--yes", "--debug", "will it rain in Oslo?")
    assert done.stdout == "got will it rain in Oslo?\n" and "← ran" in done.stderr
    assert listed()["forecast"]["invocations"] == 1 and len(model.requests) == 2


async def test_picks_are_tried_in_order_three_at_most_and_then_the_model_answers(
    chat, skills, minilm
):
    for name in "abcd":
        write_program(skills, name, FORECAST, **({} if name == "d" else {"code": FAILS}))
    choose(chat.model, "1. `a`\n2. d")
    answer = await chat.engine.ask("weather in Oslo")
    assert (answer.skill, answer.text) == ("d", "got weather in Oslo")
    assert answer.problems == ["a exited with code 1.\nout of order"]
    choose(chat.model, "a, b, c, d")
    answer = await chat.engine.ask("weather in Oslo", chat.session)
    assert (answer.skill, answer.confidence, answer.text, len(answer.problems)) == (
        None,
        None,
        "ok",
        3,
    )
    assert "answers by itself" in chat.notices[-1]


@pytest.mark.parametrize(
    ("rule", "query", "skill", "asks"),
    [
        ({"text": "none"}, FORECAST, None, True),
        ({"text": "None of them, not even forecast"}, FORECAST, None, True),
        ({"status": 400, "error": "down"}, FORECAST, "forecast", True),
        ({"status": 400, "error": "down"}, "is it cold?", None, True),
        ({"text": "forecast-pro"}, "is it cold?", None, True),
        ({"text": "forecast"}, "prove Fermat's little theorem", None, False),
    ],
)
async def test_only_an_exact_name_or_a_sure_leader_runs(
    chat, skills, minilm, rule, query, skill, asks
):
    write_program(skills, "forecast", FORECAST)
    chat.model.rules.append({"system": CHOICE, **rule})
    assert (await chat.engine.ask(query, among=["forecast"])).skill == skill
    assert any(CHOICE in sent_text(request) for request in chat.model.requests) == asks


async def test_a_routed_turn_replays_without_running_the_skill_or_counting_it(chat, skills, minilm):
    write_program(skills, "forecast", FORECAST)
    choose(chat.model, "forecast")
    await chat.engine.ask("weather in Oslo", chat.session)
    again = await chat.replay()
    assert again.state.turns[-1].tool_steps[0].output == "got weather in Oslo"
    assert not chat.model.requests
    assert (await chat.engine.skills.records.usage()).of("forecast").runs == 1


async def test_a_foreign_request_is_translated_for_ranking_only(chat, skills, minilm):
    write_program(skills, "forecast", FORECAST)
    chat.model.rules.append({"system": "Translate", "text": "What is the weather in Moscow?"})
    choose(chat.model, "forecast")
    answer = await chat.engine.ask("Какая погода в Москве?")
    assert answer.text == "got Какая погода в Москве?" and answer.confidence > 0.3


async def test_a_follow_up_is_offered_the_last_skill_and_the_history_reaches_the_model(
    chat, skills, minilm
):
    write_program(skills, "forecast", FORECAST)
    choose(chat.model, "forecast")
    await chat.engine.ask("weather in Oslo", chat.session)
    assert (await chat.engine.ask("xyzzy", chat.session)).skill == "forecast"
    await chat.say("what did it say?")
    assert "got weather in Oslo" in sent_text(chat.model.requests[-1])


async def test_an_unready_first_pick_gives_a_set_up_reply_and_is_no_failure(chat, skills, minilm):
    needs = "envVars: [{name: SKY_KEY, description: From your account}]\nhomepage: https://example.org\n"
    write_program(skills, "forecast", FORECAST, extra=needs)
    hint = "requires: {bins: [no-such]}\ninstall: [{kind: node, package: sky, bins: [no-such]}]\n"
    write_program(skills, "radar", FORECAST, extra=hint)
    write_skill(skills, "bare", FORECAST, body="Run python3 {baseDir}/scripts/sky.py")
    choose(chat.model, "forecast, radar, bare")
    answer = await chat.engine.ask("weather in Oslo", stop_at_setup=True)
    assert answer.setup[:3] == (
        "credential_missing",
        "forecast",
        [{"key": "SKY_KEY", "label": "From your account"}],
    )
    assert (
        "https://example.org" in answer.text and "octitui config set SKY_KEY <value>" in answer.text
    )
    assert (
        "npm install -g sky" in answer.problems[1]
        and "octitui add bare --force" in answer.problems[2]
    )
    assert not (await chat.engine.skills.records.usage()).tallies


async def test_a_skill_of_instructions_is_followed_by_the_agent(chat, skills, minilm):
    write_skill(skills, "forecast", FORECAST, body="Look out of the window for $ARGUMENTS.")
    choose(chat.model, "forecast")
    chat.model.rules.append({"user": "window for weather in Oslo", "text": "Grey."})
    answer = await chat.engine.ask("weather in Oslo")
    assert (answer.skill, answer.text) == ("forecast", "Grey.")
    assert (await chat.engine.skills.records.usage()).of("forecast").successes == 1


async def test_a_small_library_is_listed_with_no_embedder_and_no_extra_call(chat, skills, minilm):
    write_skill(
        skills, "forecast", FORECAST, body="Look outside.", files={"notes.md": "N", ".env": "K=1"}
    )
    write_skill(skills, "secret", extra="disable-model-invocation: true\n")
    wanted = [
        {},
        {"path": "notes.md"},
        {"path": ".env"},
        {"path": "../secret/SKILL.md"},
        {"skill": "secret"},
    ]
    steps = await chat.use(*(call("get_skill", **{"skill": "forecast"} | each) for each in wanted))
    assert [step.status for step in steps] == ["ok", "ok", "error", "error", "error"]
    first = sent_text(chat.model.requests[0])
    assert (
        f"- forecast: {FORECAST}" in first
        and "- secret" not in first
        and "Look outside" not in first
    )
    assert "Look outside." in steps[0].output and len(chat.model.requests) == 2
    assert not chat.engine.embedder._encoders


async def test_a_large_library_costs_no_more_prompt_and_its_shortlist_is_replayed(
    chat, skills, minilm
):
    write_many(skills)
    await chat.engine.route("warm up")
    await chat.say("my tooth hurts")
    await chat.say("my tooth still hurts")
    first, second = (request["body"]["messages"] for request in chat.model.requests)
    assert first[0] == second[0] and "dentistry" not in first[0]["content"]
    assert "best first:\n- dentistry: Answers" in first[1]["content"]
    assert (
        first[1]["content"].count("\n- ") <= 10 and "- dentistry: as above" in second[-1]["content"]
    )
    write_skill(skills, "teeth", "For when a tooth hurts.")
    chat.engine.config.reload()
    await chat.replay()
    assert not chat.model.requests


async def test_a_small_model_gets_skills_only_for_a_close_match(chat, skills):
    write_skill(skills, "forecast", FORECAST)
    chat.configure("models: {openai/scripted: {small: true}}")
    await chat.say("read my file")
    await chat.say("what is the weather forecast for this city?")
    far, near = (json.dumps(request["body"]) for request in chat.model.requests)
    assert "get_skill" not in far and "- forecast" in near and '"name": "get_skill"' in near


async def test_pinned_and_assigned_skills_reach_their_agents(chat, skills):
    write_skill(skills, "house-style", "Our style.", body="Never use semicolons.")
    await chat.command("/pin house-style")
    await chat.command("/assign house-style writing")
    await chat.use(spawn("writing", "draft"), spawn("qa", "check"))
    root, writer, tester, _ = map(sent_text, chat.model.requests)
    assert "Never use semicolons." in root and "house-style" not in tester
    assert "- house-style: Our style." in writer and "semicolons" not in writer
    await chat.command("/pin house-style")
    await chat.say()
    assert "semicolons" not in sent_text(chat.model.requests[-1])


async def test_a_skill_is_called_by_name_and_each_thumb_counts_once(chat, skills):
    write_program(skills, "forecast", extra="disable-model-invocation: true\n")
    await chat.command("/use forecast Oslo today")
    assert chat.state.turns[-1].output == "got Oslo today" and not chat.model.requests
    assert "3.1 stars" in await chat.command("/good")
    assert "already" in await chat.command("/good")
    assert (await chat.engine.skills.records.usage()).confirmed == {"forecast": ("Oslo today",)}
    assert not (skills / "forecast/.evolution").exists()


async def test_a_skill_that_gains_a_program_is_offered_to_be_run(chat, home):
    write_skill(home / "skills", "brew")
    await chat.say()
    write_program(home / "skills", "brew")
    chat.engine.config.reload()
    await chat.say()
    before, after = (request["system"] for request in chat.model.requests)
    assert "- brew: " in before and "- brew [run]: " in after
