//! Requests on real test runners, each called as `init` writes it: nested suites, subtests, parameters,
//! retries and odd names.

use crate::common::*;

const HIDDEN: &str = "verifier/requests/half/hidden";
const PAGE: &str = "## New behaviour\n- HALF: `half` halves.\n- ODD-UP: It rounds up.\n## Old behaviour\n- DOUBLE: It stays.\n";

/// A library with these files. `half` in its `module` is a stub, then rounds down, and then rounds up.
struct Library<'a> {
    files: &'a [(&'a str, &'a str)],
    /// The path of its code, and that code with `HALF` for the body of `half`.
    module: (&'a str, &'a str),
    stub: &'a str,
    /// The name and the text of its hidden tests.
    tests: (&'a str, &'a str),
}

impl Library<'_> {
    /// Opens the request, sees only `ODD-UP` fail a build that rounds down, and leaves one that rounds up.
    fn fails_only_where_it_is_wrong(&self) -> Sandbox {
        let (sandbox, (file, code)) = (Sandbox::empty(), self.module);
        self.files.iter().for_each(|(name, text)| sandbox.write(&format!("app/{name}"), text));
        let write = |half| sandbox.write(&format!("app/{file}"), &code.replace("HALF", half));
        sandbox.write(
            &format!("app/{file}"),
            &code.lines().filter(|it| !it.contains("HALF")).collect::<Vec<_>>().join("\n"),
        );
        sandbox.commit("Start");
        sandbox.blindgate("init --app app --verifier verifier").exits(0);
        write(self.stub);
        sandbox.write(&format!("{HIDDEN}/stubs.patch"), &(sandbox.git("diff") + "\n"));
        sandbox.write("verifier/requests/half/public/request.md", PAGE);
        sandbox.write(&format!("{HIDDEN}/tests/{}", self.tests.0), self.tests.1);
        sandbox.open("half --launcher process --no-timestamp").exits(0);
        write("x / 2");
        let run = sandbox.trial("--request half").ends_in("FAIL");
        assert_eq!(
            (run.claims("FAIL"), run.claims("PASS").len()),
            (vec!["ODD-UP".to_owned()], 4),
            "{run}"
        );
        write("(x + 1) / 2");
        sandbox
    }
}

#[test]
fn pytest_with_classes_subtests_parameters_a_huge_report_and_a_retry() {
    let tests = r#"import os, pytest, maths

class TestHalf:
    class TestInner:
        @pytest.mark.parametrize("x", [2, 4], ids=["a b/é [x] & y", os.environ["SEED"]])
        def test_even(self, x):
            assert maths.half(x) * 2 == x

def test_odd_up(subtests):
    for x in [1, 2, 3]:
        with subtests.test(x=x):
            assert maths.half(x) * 2 >= x

@pytest.mark.flaky(reruns=1)
def test_double():
    print("noise " * 2_000_000)
    assert maths.double(2) == 4
"#;
    let sandbox = Library {
        files: &[
            ("pyproject.toml", ""),
            ("test_own.py", "import maths\ndef test_it(): assert maths.double(0) == 0\n"),
        ],
        module: ("maths.py", "def double(x): return 2 * x\ndef half(x): return int(HALF)\n\n"),
        stub: "0",
        tests: ("test_request.py", tests),
    }
    .fails_only_where_it_is_wrong();
    sandbox.replace("verifier/hidden/tests.yaml", "pytest -q", "pytest -o junit_logging=all -q");
    sandbox.open("half --launcher process --no-timestamp").exits(0);
    sandbox.trial("--request half").ends_in("PASS");
    let wrong_once = "calls = []\ndef double(x):\n    calls.append(x)\n    return 5 if calls == [2] else 2 * x\n";
    sandbox.append("app/maths.py", wrong_once);
    assert_eq!(
        sandbox.trial("--request half").ends_in("NO_VERDICT").claims("INCONCLUSIVE"),
        ["DOUBLE"]
    );
}

#[test]
fn gotestsum_with_subtests() {
    let tests = r#"package hidden

import (
	"testing"

	"example.com/maths"
)

func TestHalf(t *testing.T) {
	for name, x := range map[string]int{"a b/é [x] & y": 2, "four": 4} {
		t.Run(name, func(t *testing.T) { if maths.Half(x)*2 != x { t.Fail() } })
	}
}

func TestAll(t *testing.T) {
	t.Run("odd up", func(t *testing.T) { if maths.Half(3) != 2 { t.Fail() } })
	t.Run("double", func(t *testing.T) { if maths.Double(2) != 4 { t.Fail() } })
}
"#;
    let own = "package maths\nimport \"testing\"\nfunc TestIt(t *testing.T) { if Double(0) != 0 { t.Fail() } }\n";
    let sandbox = Library {
        files: &[("go.mod", "module example.com/maths\ngo 1.19\n"), ("maths_test.go", own)],
        module: ("maths.go", "package maths\nfunc Double(x int) int { return 2 * x }\nfunc Half(x int) int { return HALF }\n\n"),
        stub: "0",
        tests: ("request_test.go", tests),
    }
    .fails_only_where_it_is_wrong();
    sandbox.trial("--request half").ends_in("PASS");
}

#[test]
fn nextest_with_modules_and_a_test_that_passes_only_on_a_retry() {
    let tests = "mod half { mod inner { #[test] fn café() { assert_eq!(maths::half(4), 2) } } }\n\
                 #[test] fn odd_up() { assert_eq!(maths::half(3), 2) }\n\
                 #[test] fn double() { assert_eq!(maths::double(2), 4) }\n";
    let code = "pub fn double(x: u32) -> u32 { 2 * x }\npub fn half(x: u32) -> u32 { HALF }\n#[test] fn own() { assert_eq!(double(0), 0) }\n\n";
    let sandbox = Library {
        files: &[("Cargo.toml", "[package]\nname = \"maths\"\nedition = \"2021\"\n[workspace]\n")],
        module: ("src/lib.rs", code),
        stub: "todo!()",
        tests: ("request.rs", tests),
    }
    .fails_only_where_it_is_wrong();
    sandbox.replace("verifier/hidden/tests.yaml", "--no-fail-fast", "--no-fail-fast --retries 1");
    sandbox.open("half --launcher process --no-timestamp").exits(0);
    sandbox.trial("--request half").ends_in("PASS");
    sandbox.replace(
        "app/src/lib.rs",
        "2 * x",
        r#"if x == 2 && std::fs::File::create_new("once").is_ok() { 5 } else { 2 * x }"#,
    );
    assert_eq!(sandbox.trial("--request half").ends_in("FAIL").claims("FAIL"), ["DOUBLE"]);
}

#[test]
fn surefire_with_a_report_for_each_class_and_parameters() {
    let plugin = |(name, version)| {
        format!(
            "<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>"
        )
    };
    // Debian's repository answers to these versions.
    let plugins =
        [("resources", "2.6"), ("compiler", "3.1"), ("surefire", "2.12.4")].map(plugin).concat();
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId><version>1</version>\
         <properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>\
         <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>\
         <build><plugins>{plugins}</plugins></build></project>"
    );
    let tests = r#"import org.junit.*; import org.junit.runner.*; import org.junit.runners.*;
@RunWith(Parameterized.class)
public class RequestTest {
    @Parameterized.Parameters(name = "a b/c [{0}] & y") public static Object[] all() { return new Object[] {2, 4}; }
    @Parameterized.Parameter public int x;
    @Test public void half() { Assert.assertEquals(x, Maths.half(x) * 2); }
    @Test public void oddUp() { Assert.assertEquals(x, Maths.half(2 * x - 1)); }
    @Test public void doubleStays() { Assert.assertEquals(2 * x, Maths.twice(x)); }
}"#;
    let offline = Sandbox::empty();
    tool(offline.program("cp").args(["-RL", "/usr/share/maven-repo", "repository"]));
    let own = "public class OwnTest { @org.junit.Test public void it() { org.junit.Assert.assertEquals(0, Maths.twice(0)); } }";
    let code = "public class Maths {\nstatic int twice(int x) { return 2 * x; }\nstatic int half(int x) { return HALF; }\n}\n\n";
    Library {
        files: &[
            ("pom.xml", &pom),
            (
                ".mvn/maven.config",
                &format!("--offline\n-Dmaven.repo.local={}", offline.path("repository").display()),
            ),
            (".mvn/jvm.config", "-XX:TieredStopAtLevel=1"),
            ("src/test/java/OwnTest.java", own),
        ],
        module: ("src/main/java/Maths.java", code),
        stub: "0",
        tests: ("RequestTest.java", tests),
    }
    .fails_only_where_it_is_wrong();
}
