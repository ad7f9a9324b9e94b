"""The verifier's page and the TypeScript package, in headless Chromium.

They are built by clients/typescript/build. These tests are here because Playwright comes from PyPI.
"""

import functools
import json
import os
import shutil
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

VALID, INVALID = "The proof is valid", "The proof is not valid"
NOT_CHECKED = "The proof has not been checked"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    # The second rule keeps Chromium's own requests on this machine.
    rules = "--host-resolver-rules=MAP rebound.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        program = shutil.which("chromium")
        yield playwright.chromium.launch(executable_path=program, args=[rules, "--no-proxy-server"])


@pytest.fixture
def page(browser, root):
    """The page, opened as a file. It must ask for nothing else, and log no error."""
    page, urls, errors = browser.new_page(viewport={"width": 900, "height": 700}), [], []
    page.context.on("request", lambda request: urls.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", errors.append)
    page.goto((root / "clients/typescript/dist/verify.html").as_uri())
    page.errors = errors
    yield page
    assert [url for url in urls if not url.startswith(("blob:", "data:"))] == [page.url]
    assert errors == []
    page.close()


def give(page, headline, *paths):
    page.set_input_files("#files", paths)
    expect(page.locator("#headline")).to_have_text(headline)
    if folder := os.environ.get("PROOFMILL_TEST_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{paths[0].name}.png", full_page=True)
    return page.locator("#result").inner_text()


def prove(binary, folder, *words):
    subprocess.run([binary, "prove", *words], cwd=folder, check=True, capture_output=True)


def test_a_dropped_proof_is_read_out_and_a_changed_one_is_refused(page, root, tmp_path):
    proof = (root / "tests/fixtures/format/vole-sha256.proof").read_bytes()
    dropped = page.evaluate_handle(
        """bytes => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(bytes)], "download"));
            return transfer;
        }""",
        list(proof),
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
    expect(page.locator("#headline")).to_have_text(VALID)
    shown = page.locator("#result").inner_text()
    assert "a message of 3 bytes that has the SHA-256 digest below" in shown
    assert "Digest\nba7816bf8f01" in shown and "this context\nnonce" in shown

    (tmp_path / "changed.proof").write_bytes(proof[:-99] + bytes([proof[-99] ^ 1]) + proof[-98:])
    assert "does not show" in give(page, INVALID, tmp_path / "changed.proof")


def test_a_proof_needs_its_own_circuit(page, root, binary, tmp_path):
    examples = root / "examples/zk"
    prove(binary, tmp_path, examples / "adult.zk", "--input", examples / "adult.json", "-oa.proof")
    assert "a .zk file" in give(page, NOT_CHECKED, tmp_path / "a.proof")
    assert "another circuit" in give(page, INVALID, examples / "member.zk")
    saved = tmp_path / "adult.zk"
    saved.write_text((examples / "adult.zk").read_text(), encoding="utf-16", newline="\r\n")
    shown = give(page, VALID, saved)
    assert "assert born <= cutoff" in shown and "cutoff\n20081229" in shown and "\\u" not in shown
    page.get_by_role("button").last.click()
    expect(page.locator("#headline")).to_have_text(NOT_CHECKED)
    expect(page.locator("#statement")).to_be_hidden()


def test_snarkjss_three_files_are_checked(page, root):
    folder = root / "proofs/groth16/fixtures/merkle"
    assert "public.json" in give(page, NOT_CHECKED, folder / "proof.json")
    shown = give(page, VALID, folder / "verification_key.json", folder / "public.json")
    assert json.loads((folder / "public.json").read_text())[0] in shown and "could forge" in shown


def test_a_bristol_proof_is_checked_and_a_weak_one_is_refused(page, root):
    folder = root / "tests/fixtures/format"
    shown = give(page, VALID, folder / "vole-bristol.proof", folder / "every-gate.txt")
    assert (
        "gives the outputs below" in shown and "Output 0\n" in shown and "every check" not in shown
    )
    assert "Remove that file" in give(page, NOT_CHECKED, folder / "vole-sha256.proof")
    assert "the minimum is 128" in give(page, INVALID, folder / "bristol.proof")


def test_a_system_that_the_page_lacks_gets_no_verdict(page, root):
    for name in ("mimc-stark", "range"):
        proof = root / f"tests/fixtures/0.1.0/proofs/{name}.proof"
        assert "use `proofmill verify`" in give(page, NOT_CHECKED, proof)


def test_text_from_a_file_stays_text_and_the_page_cannot_connect(page, binary, tmp_path):
    markup = "<img src=x onerror=alert(1)>"
    circuit = tmp_path / f"{markup}\u202e.zk"
    circuit.write_text(f"# {markup}\nsecret a: u8\nassert a > 1\n")
    prove(binary, tmp_path, circuit, "--text", '{"a": 2}', "--context", markup, "-ob.proof")
    shown = give(page, VALID, tmp_path / "b.proof", circuit)
    assert shown.count(markup) == 3 and "\\u{202e}" in shown
    assert page.locator("img").count() == 0

    assert page.evaluate("fetch('http://127.0.0.1:1234/').catch(() => 'refused')") == "refused"
    assert any("Content Security Policy" in error for error in page.errors)
    page.errors.clear()


@pytest.fixture
def site(root):
    """The origin of a web server with the package's files."""
    files = functools.partial(SimpleHTTPRequestHandler, directory=root / "clients/typescript/dist")
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_listed_page_proves_through_the_service_and_on_the_device(browser, service, site):
    page = browser.new_page()
    page.goto(site)
    script = """async url => {
        const [{ Client }, local] = await Promise.all([import("/index.js"), import("/local.js")]);
        const [client, request] = [new Client(url), { circuit: "sha256", text: "a" }];
        const feed = await client.endedJobs({ fromNow: true, withProofs: true });
        await client.submit(request);
        const { statement, proof } = await local.prove(request);
        for await (const ended of feed) {
            const here = await local.verify({ ...ended.job, proof: ended.proof });
            return [here.valid, (await client.verify({ ...statement, proof })).valid];
        }
    }"""
    assert page.evaluate(script, f"http://{service.start('--allow-origin', site)}") == [True, True]


def test_no_other_page_can_use_the_service(browser, service, site):
    url, page = f"http://{service.start('--workers', '0')}", browser.new_page()
    job = json.dumps({"circuit": "sha256", "text": "a="})
    page.goto(site)
    page.evaluate(
        """async ([url, body]) => {
            const headers = { "content-type": "application/json" };
            await fetch(url, { method: "POST", body, headers }).catch(() => {});
            await fetch(url, { method: "POST", body: new Blob([body]), mode: "no-cors" });
            const form = Object.assign(document.createElement("form"), { action: url });
            const [name, value] = body.split("=");
            form.append(Object.assign(document.createElement("input"), { name, value }));
            document.body.append(Object.assign(form, { method: "post", enctype: "text/plain" }));
        }""",
        [f"{url}/v1/jobs", job],
    )
    with page.expect_response(f"{url}/v1/jobs") as posted:
        page.evaluate("document.forms[0].submit()")
    assert posted.value.status == 403

    rebound = browser.new_page()
    rebound.goto(url.replace("127.0.0.1", "rebound.test") + "/v1/openapi.json")
    refusal = rebound.evaluate("fetch('/v1/jobs').then(response => response.json())")
    assert refusal["code"] == "HOST_NOT_ALLOWED"
    assert service.run("jobs", "list") == []
