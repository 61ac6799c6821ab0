//! `--ssl-mode` and certificates. No mode may be weaker than its name.

use std::process::Command;

use crate::binary::Restow;
use crate::harness::{Db, Scratch, check_all, fresh_server, skip};
use crate::samples::{assert_logs_in, shop};
use crate::server::{Endpoint, Flavor, find_program};

/// Makes `NAME.pem` and `NAME.key` for two authorities, and for a server and a client under the first.
fn certificates() -> Scratch {
    let folder = Scratch::default();
    let openssl = |line: String| {
        let output = Command::new("openssl")
            .args(line.split(' '))
            .current_dir(folder.path())
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "openssl {line}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    };
    let request = |name| format!("req -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key");
    for name in ["ca", "other-ca"] {
        openssl(format!("{} -x509 -days 2 -out {name}.pem", request(name)));
    }
    folder.write(
        "leaf.ext",
        "basicConstraints=CA:FALSE\nsubjectAltName=IP:127.0.0.1\n",
    );
    for (serial, name) in [(1, "server"), (2, "client")] {
        openssl(format!("{} -out {name}.csr", request(name)));
        let signer = format!("-CA ca.pem -CAkey ca.key -set_serial {serial}");
        openssl(format!(
            "x509 -req -in {name}.csr {signer} -days 2 -extfile leaf.ext -out {name}.pem"
        ));
    }
    folder
}

#[test]
fn each_mode_accepts_and_refuses_what_its_name_says() {
    if find_program("openssl").is_none() {
        return skip("openssl is not installed");
    }
    let folder = certificates();
    let [ca, cert, key] = [
        ("ca", "ca.pem"),
        ("cert", "server.pem"),
        ("key", "server.key"),
    ]
    .map(|(option, file)| format!("--ssl-{option}={}", folder.path().join(file).display()));

    // The certificate names the first address only. `secure` needs TLS, and `certified` a certificate too.
    let (named, unnamed) = ("127.0.0.1", "127.0.0.2");
    let cases = [
        ("secure", named, "", true),
        ("secure", named, "--ssl-mode=preferred", true),
        ("secure", unnamed, "--ssl-mode=required", true),
        ("secure", named, "--ssl-mode=disabled", false),
        ("root", named, "--ssl-mode=DISABLED", true),
        (
            "secure",
            named,
            "--ssl-mode=verify-ca --ssl-ca=ca.pem",
            true,
        ),
        (
            "secure",
            named,
            "--ssl-mode=verify-ca --ssl-ca=other-ca.pem",
            false,
        ),
        (
            "secure",
            unnamed,
            "--ssl-mode=verify-ca --ssl-ca=ca.pem",
            false,
        ),
        (
            "secure",
            named,
            "--ssl-mode=VERIFY_IDENTITY --ssl-ca=ca.pem",
            true,
        ),
        (
            "secure",
            named,
            "--ssl-mode=verify-identity --ssl-ca=other-ca.pem",
            false,
        ),
        ("secure", named, "--ssl-mode=verify-identity", false),
        (
            "secure",
            unnamed,
            "--ssl-mode=verify-identity --ssl-ca=ca.pem",
            false,
        ),
        (
            "certified",
            named,
            "--ssl-mode=required --ssl-cert=client.pem --ssl-key=client.key",
            true,
        ),
        ("certified", named, "--ssl-mode=required", false),
        ("secure", named, "--skip-ssl --ssl", true),
        ("secure", named, "--ssl --skip-ssl", false),
        ("secure", named, "--ssl=0", false),
        (
            "secure",
            named,
            "--ssl-verify-server-cert --ssl-ca=ca.pem",
            true,
        ),
        ("secure", named, "--ssl-verify-server-cert", false),
        (
            "secure",
            named,
            "--ssl-verify-server-cert --skip-ssl-verify-server-cert",
            true,
        ),
        (
            "secure",
            named,
            "--ssl-mode=verify-identity --skip-ssl-verify-server-cert",
            false,
        ),
    ];
    for flavor in Flavor::ALL {
        let bind = format!("--bind-address={named},{unnamed}");
        let Some(server) = fresh_server(flavor, &[&ca, &cert, &key, &bind]) else {
            continue;
        };
        let db = Db::on(&server);
        db.execute("CREATE USER secure REQUIRE SSL; CREATE USER certified REQUIRE X509");
        db.execute("GRANT ALL ON c.* TO secure, certified");
        check_all(cases, |&(user, host, flags, accepted)| {
            let route = db.via(Endpoint {
                host: host.into(),
                user: user.into(),
                ..server.endpoint().clone()
            });
            let command = route
                .restore()
                .current_dir(folder.path())
                .args(flags.split_whitespace());
            if accepted {
                assert_logs_in(&db, command, user);
            } else {
                db.assert_untouched(command.arg(shop()), 4);
            }
        });

        let file = folder.write("plain.cnf", "[client]\nskip-ssl\n");
        let command = Restow::new("restore")
            .arg(format!("--defaults-file={}", file.display()))
            .args(db.flags())
            .args(["--no-login-paths", "-usecure", "-D", "c", "--ssl-ca=ca.pem"]);
        assert_logs_in(&db, command.current_dir(folder.path()), "secure");
    }
}

#[test]
fn only_preferred_falls_back_when_the_server_has_no_tls() {
    let Some(server) = fresh_server(Flavor::MariaDb, &["--skip-ssl"]) else {
        return;
    };
    let db = Db::on(&server);
    for flag in ["--ssl-mode=required", "--ssl-mode=verify-identity", "--ssl"] {
        db.assert_untouched(db.restore().arg(flag).arg(shop()), 4)
            .says_any(&["TLS", "SSL"]);
    }
    assert_logs_in(&db, db.restore().args(["--ssl-mode", "preferred"]), "root");
}

#[test]
fn only_preferred_falls_back_when_no_cipher_is_shared() {
    if find_program("openssl").is_none() {
        return skip("openssl is not installed");
    }
    let folder = certificates();
    let [cert, key] = [("cert", "server.pem"), ("key", "server.key")]
        .map(|(option, file)| format!("--ssl-{option}={}", folder.path().join(file).display()));
    let without_ecdhe = ["--tls-version=TLSv1.2", "--ssl-cipher=AES256-GCM-SHA384"];
    let args = [&cert, &key, without_ecdhe[0], without_ecdhe[1]];
    let Some(server) = fresh_server(Flavor::MariaDb, &args) else {
        return;
    };
    let db = Db::on(&server);
    db.assert_untouched(db.restore().arg("--ssl-mode=required").arg(shop()), 4)
        .says("ECDHE");
    db.assert_untouched(db.restore().arg("--enable-cleartext-plugin").arg(shop()), 4);
    assert_logs_in(&db, db.restore(), "root").says("without encryption");
}
