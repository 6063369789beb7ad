package interop

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/internal/localcluster"
	"github.com/replay-ledger/ledgerd/ledgertest"
)

// A reader follows docs/senders.md in a folder of their own.
type reader struct {
	dir string
	env []string
	// local puts this test's addresses in place of the guide's.
	local *strings.Replacer
}

// blocks returns a page's code in one language, of which there must be so many pieces.
func (r *reader) blocks(t *testing.T, page, language string, want int) (code []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllSubmatch(must(os.ReadFile("../../"+page)), -1) {
		code = append(code, r.local.Replace(string(match[1])))
	}
	if len(code) != want {
		t.Fatalf("%s has %d blocks of %s, and this test runs %d", page, len(code), language, want)
	}
	return code
}

func (r *reader) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = r.dir, r.env
	return cmd
}

func write(t *testing.T, dir, name, text string) string {
	path := filepath.Join(dir, name)
	ok(t, os.MkdirAll(filepath.Dir(path), 0o755))
	ok(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func says(t *testing.T, cmd *exec.Cmd, want string) {
	t.Helper()
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
		t.Fatalf("%s: %v; want %q in:\n%s", cmd, err, want, out)
	}
}

func (r *reader) buildGo(t *testing.T, name, source string) *exec.Cmd {
	program := filepath.Join(r.dir, name)
	says(t, exec.Command("go", "build", "-o", program, write(t, r.dir, name+".go", source)), "")
	return r.command(program)
}

// typeScriptProject checks the sources' types in a new project that has the package installed.
func typeScriptProject(t *testing.T, sources map[string]string) (project string) {
	needNode(t)
	project = t.TempDir()
	write(t, project, "package.json", `{"type": "module"}`)

	tsc := filepath.Join(jsDir, "node_modules/.bin/tsc")
	installed := filepath.Join(project, "node_modules/@replay-ledger/client")
	write(t, installed, "package.json", string(must(os.ReadFile(filepath.Join(jsDir, "package.json")))))
	says(t, exec.Command(tsc, "--project", filepath.Join(jsDir, "tsconfig.build.json"), "--outDir", filepath.Join(installed, "dist")), "")
	for _, name := range []string{"@a2a-js", "@types", "canonicalize"} {
		ok(t, os.Symlink(filepath.Join(jsDir, "node_modules", name), filepath.Join(project, "node_modules", name)))
	}

	check := exec.Command(tsc, "--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "--types", "node")
	for name, source := range sources {
		check.Args = append(check.Args, write(t, project, name+".ts", source))
	}
	check.Dir = project
	says(t, check, "")
	return project
}

func TestTheSendersGuide(t *testing.T) {
	t.Parallel()
	const guide, direct, delegated = "docs/senders.md", "agent://buyer: Two crates, please", "agent://night-shift: Two crates, please"
	l, network, issuerAddress := ledgertest.New(t), newTap(t), must(localcluster.FreeAddress())
	r := &reader{
		dir:   t.TempDir(),
		env:   []string{"PATH=" + filepath.Dir(ledgerctl()) + ":" + os.Getenv("PATH"), "ISSUER_TOKEN=" + token, "LEDGER_ADDR=" + l.URL, "LEDGER_TOKEN=" + l.AdminToken},
		local: strings.NewReplacer("https://orders.example/a2a", network.url, "https://orders.example", network.url, "127.0.0.1:8450", issuerAddress),
	}
	says(t, r.command("sh", "-ec", r.blocks(t, guide, "sh", 1)[0]), "")
	pinned := must(os.ReadFile(filepath.Join(r.dir, "issuer.yaml")))
	must(l.Client.Admin().ApplyPolicy(t.Context(), &ledgerv1.ApplyPolicyRequest{Policy: string(pinned) + `receivers:
  - {recipient: "` + network.url + `", profile: jws, purposes: [place-order], issuers: ["` + regexp.MustCompile(`did:key:\w+`).FindString(string(pinned)) + `"]}`}))
	agent, _ := middleware.start(t, l, network.url)
	network.connect(agent)

	goCode := r.blocks(t, guide, "go", 3)
	serve(t, issuerAddress, r.buildGo(t, "issuer", goCode[1]))
	send := r.buildGo(t, "send", goCode[0])
	says(t, send, direct)
	says(t, r.command(send.Path), "already authorized as")
	says(t, r.buildGo(t, "delegated", regexp.MustCompile(`key := .*\n.*\n`).ReplaceAllLiteralString(goCode[0], goCode[2])), delegated)

	t.Run("TypeScript", func(t *testing.T) {
		code, readme := r.blocks(t, guide, "ts", 2), r.blocks(t, "client/js/README.md", "ts", 2)
		remote := regexp.MustCompile(`const issuer = .*\n`).ReplaceAllLiteralString(code[0], code[1])
		project := typeScriptProject(t, map[string]string{
			"send": code[0], "delegated": strings.ReplaceAll(remote, "localIssuer", "remoteIssuer"),
			"admit": readme[0] + `await admit("{}", []).catch(() => undefined);`, "store": readme[1],
		})
		node := func(name string) *exec.Cmd { return r.command("node", filepath.Join(project, name+".ts")) }
		says(t, node("send"), direct)
		says(t, node("send"), "already authorized as")
		says(t, node("delegated"), delegated)
		says(t, node("admit"), "extension_required")
	})
}
