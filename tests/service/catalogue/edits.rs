//! Editing the catalogue, as a whole and one record at a time.

use crate::support::*;

#[test]
fn the_document_can_be_put_back_as_it_is() {
    let server = Server::with_catalogue("");
    let document = server.get("/v1/catalogue").ok();
    assert_has(
        &document["providers"][0],
        json!({"id": "cloud", "name": null, "active": true, "trustZone": "externalGlobal", "priority": 50}),
    );
    assert_eq!(server.put("/v1/catalogue", &document).ok(), json!({"revision": 1, "changes": []}));
    assert_eq!(Server::on(&server.database, "").get("/v1/catalogue").ok(), document);
}

#[test]
fn a_put_replaces_only_the_kinds_that_it_has() {
    let server = Server::with_catalogue("");
    let users = json!({"users": [{"id": "root"}, {"id": "new"}], "tools": null});
    let changes = json!([
        {"kind": "users", "id": "editor", "action": "deleted"},
        {"kind": "users", "id": "new", "action": "created"},
        {"kind": "users", "id": "root", "action": "updated"},
    ]);
    assert_eq!(server.put("/v1/catalogue?dryRun=true", &users).ok(), json!({"revision": 1, "changes": changes}));
    server.get("/v1/users/editor").ok();
    assert_eq!(server.put("/v1/catalogue", &users).ok(), json!({"revision": 2, "changes": changes}));
    assert_eq!(column(&server.all("/v1/tools"), "id"), json!(["logs", "publish", "search"]));
}

#[test]
fn a_bad_catalogue_gets_all_its_problems_and_changes_nothing() {
    let server = Server::with_catalogue("");
    let before = server.get("/v1/catalogue").ok();
    let reply = server.put("/v1/catalogue", json!({
        "providers": [
            {"id": "local", "adapter": "a", "trustZone": "Local", "privacyLevel": "full", "privacylevel": "none", "priority": 101},
            {"id": "cloud", "adapter": "a"}, {"id": "cloud", "adapter": "b"},
        ],
        "configurations": [{"id": "both", "model": "llama", "criteria": {}}, {"id": "lost", "model": "gone", "skills": ["", "absent"]}],
        "tools": [{"id": "w", "group": "g", "effect": "write", "requiresApproval": false}, {"id": "bare"}, []],
        "skill": [],
    }));
    let mut pointers: Vec<String> = serde_json::from_value(reply.faults()).unwrap();
    pointers.sort();
    assert_eq!(
        pointers,
        [
            "/configurations/0/model",
            "/configurations/1/model",
            "/configurations/1/skills/0",
            "/providers",
            "/providers/0/priority",
            "/providers/0/privacyLevel",
            "/providers/0/privacylevel",
            "/providers/0/trustZone",
            "/providers/2/id",
            "/skill",
            "/tools/0/requiresApproval",
            "/tools/1/group",
            "/tools/2",
        ]
    );
    assert!(
        reply.text().contains("`local`, `privateHosted`, `externalEu`, `externalGlobal`")
            && reply.text().contains("still used by `large`")
    );
    assert_eq!(server.get("/v1/catalogue").ok(), before);
    assert_eq!(
        server.put("/v1/catalogue", r#"{"users": [{"id": "u", "admin": false, "admin": true}]}"#).faults(),
        json!(["/users/0/admin"])
    );
}

#[test]
fn records_are_written_one_at_a_time() {
    let server = Server::with_catalogue("");
    let path = "/v1/configurations/team%2Fbot:v1@eu.x";
    assert_eq!(
        server
            .put(
                path,
                json!({"name": "Helper", "criteria": {"minContextLength": 9, "capabilities": ["chat"]}, "active": null})
            )
            .status,
        201
    );
    let patched =
        server.patch(path, json!({"name": null, "criteria": {"minContextLength": null}, "allowedToolGroups": []})).ok();
    assert_has(
        &patched,
        json!({"id": "team/bot:v1@eu.x", "name": null, "active": true, "allowedToolGroups": [], "criteria": {"capabilities": ["chat"], "minContextLength": null}}),
    );
    assert_eq!(server.get(path).ok(), patched);
    assert_eq!(server.patch(path, json!({"alowedToolGroups": null})).faults(), json!(["/alowedToolGroups"]));
    assert_eq!(server.put(path, json!({"id": "other", "model": "llama"})).faults(), json!(["/id"]));
    assert_eq!(server.put(path, json!({"model": "gone"})).faults(), json!(["/model"]));

    assert_eq!(column(&server.all("/v1/configurations?q=SIDE&active=true"), "id"), json!(["inside", "outside"]));
    let problem = server.delete("/v1/configurations/outside").problem(409);
    assert!(problem["errors"][0]["message"].as_str().unwrap().contains("`backed`"), "{problem}");
    server.delete(path).ok();
    for reply in [server.get(path), server.delete(path), server.patch(path, "{}")] {
        reply.problem(404);
    }
    assert_eq!(server.put("/v1/tool-groups/empty", "{ }").ok()["id"], "empty");
}

#[test]
fn of_concurrent_writes_with_one_tag_only_one_wins() {
    let first = Server::with_catalogue("");
    let second = Server::on(&first.database, "");
    let tag = first.get("/v1/users/root").header("etag").to_owned();
    let mut statuses: Vec<u16> = std::thread::scope(|threads| {
        let write = |(index, server): (usize, &Server)| {
            let (client, tag) = (Client::clone(server), &tag);
            threads.spawn(move || client.send("PUT", &format!("/v1/users/u{index}"), &[("If-Match", tag)], "{}").status)
        };
        let writers: Vec<_> = [&first, &second, &first, &second].into_iter().enumerate().map(write).collect();
        writers.into_iter().map(|writer| writer.join().unwrap()).collect()
    });
    statuses.sort();
    assert_eq!(statuses, [201, 412, 412, 412]);
    first.send("PUT", "/v1/catalogue", &[("If-Match", "nonsense")], "{}").problem(412);
    eventually("both replicas agreed", || first.get("/v1/catalogue").ok() == second.get("/v1/catalogue").ok());
}

#[test]
fn preconditions_apply_to_every_kind_of_write() {
    let server = Server::with_catalogue("");
    let (only_new, only_old) = (("If-None-Match", "*"), ("If-Match", "*"));
    for (method, path, header, status) in [
        ("PUT", "/v1/users/root", only_new, 412),
        ("PUT", "/v1/users/root?dryRun=true", only_new, 412),
        ("PATCH", "/v1/users/root", only_new, 412),
        ("DELETE", "/v1/users/root", only_new, 412),
        ("PUT", "/v1/catalogue", only_new, 412),
        ("POST", "/v1/imports/litellm-prices", only_new, 412),
        ("PUT", "/v1/users/new", only_old, 412),
        ("PATCH", "/v1/users/new", only_old, 404),
        ("DELETE", "/v1/users/new", only_old, 404),
        ("PUT", "/v1/users/root", ("If-None-Match", r#""7", W/"1""#), 412),
        ("PUT", "/v1/users/root", ("If-Match", r#""7", "8""#), 412),
    ] {
        server.send(method, path, &[header], "{}").problem(status);
    }
    assert_eq!(server.get("/v1/catalogue").header("etag"), r#""1""#);
    for (method, path, header, status) in [
        ("PUT", "/v1/users/new", only_new, 201),
        ("PUT", "/v1/users/new", only_old, 200),
        ("PATCH", "/v1/users/new", ("If-None-Match", r#""1""#), 200),
        ("PATCH", "/v1/users/new", ("If-Match", r#""7", "2""#), 200),
        ("DELETE", "/v1/users/new", only_old, 200),
        ("PUT", "/v1/catalogue", only_old, 200),
    ] {
        assert_eq!(server.send(method, path, &[header], "{}").status, status, "{method} {path} {header:?}");
    }
}

#[test]
fn the_history_shows_which_token_changed_what() {
    let server = Server::with_catalogue("");
    server.scoped("admin").patch("/v1/users/editor", json!({"admin": true})).ok();
    assert_has(
        &server.all("/v1/catalogue/revisions"),
        json!([
            {"revision": 2, "tokenName": "admin", "changes": [{"id": "editor", "action": "updated", "before": {"admin": false}, "after": {"admin": true}}]},
            {"revision": 1, "tokenName": "LLMGOV_ADMIN_TOKEN", "tokenId": null, "changeCount": 17},
        ]),
    );
    let page = server.get("/v1/catalogue/revisions/1/changes?limit=15").ok();
    let rest =
        server.get(&format!("/v1/catalogue/revisions/1/changes?cursor={}", page["nextCursor"].as_str().unwrap())).ok();
    assert_eq!(column(&rest["items"], "id"), json!(["editor", "root"]));
}

#[test]
fn a_kind_with_too_many_records_is_refused() {
    let server = Server::start("");
    let snippets =
        |count| json!({"snippets": (0..count).map(|index| json!({"id": format!("n{index}")})).collect::<Value>()});
    assert_eq!(server.put("/v1/catalogue", snippets(5_001)).faults(), json!(["/snippets"]));
    server.put("/v1/catalogue", snippets(5_000)).ok();
    server.put("/v1/snippets/one-more", "{}").problem(422);
}
