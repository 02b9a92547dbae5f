package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// shell runs a script in a folder, with the user's Go settings.
func shell(t *testing.T, dir, script string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "bash", "-euc", script)
	command.Dir = dir
	text, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, text)
	}
	return strings.TrimSpace(string(text))
}

func TestEveryWayOfInstallingGivesAWorkingBinary(t *testing.T) {
	t.Parallel()
	program(t, "git")
	dir := t.TempDir()
	source, _ := filepath.Abs(root)
	// The tree is committed afresh, so that uncommitted changes are tested too.
	commit := shell(t, dir, `git init -q origin && tar -C '`+source+`' --exclude=./.git --exclude=./gocomm --exclude=./dist -c . | tar -C origin -x --no-same-owner
		cd origin && git add -A && git -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -qm test && git rev-parse --short=12 HEAD`)
	goInstall := regexp.MustCompile("`([^`]*go install \\.)`").FindSubmatch(readFile(t, root+"/docs/install.md"))
	if goInstall == nil {
		t.Fatal("the manual has no line for go install")
	}
	printed := shell(t, dir, `git clone -q "file://$PWD/origin" clone && cd clone && unset CGO_CFLAGS
		GOBIN=$PWD/../go/bin GOFLAGS="$(go env GOFLAGS) -buildvcs=auto" `+string(goInstall[1])+`
		make -s install PREFIX="$PWD/../made" && make -s dist
		cd dist && sha256sum -c ./*.sha256 && mkdir ../../packed && tar -C ../../packed --strip-components=1 -xzf ./*.tar.gz`)
	if strings.Contains(printed, "warning") {
		t.Errorf("installing printed warnings:\n%s", printed)
	}
	runDockerfile(t, dir+"/clone")
	shell(t, dir, "rm -rf clone origin")
	for _, prefix := range []string{"go", "made", "packed"} {
		l := onHost(2, "--routine allreduce -n 1").with("cd /")
		l.program = filepath.Join(dir, prefix, "bin/gocomm")
		doc, _ := l.measure(t)
		if verified(t, doc, 1); !strings.Contains(shell(t, "/", l.program+" --version"), commit) {
			t.Errorf("%s is %s, not commit %s", prefix, doc.Versions.Gocomm, commit)
		}
	}
	share := filepath.Join(dir, "packed/share")
	if page := string(readFile(t, share+"/man/man1/gocomm.1")); !strings.Contains(page, ".SH GOCOMM CHECK\n") || !strings.Contains(page, `\-\-minbytes`) {
		t.Errorf("the manual page is:\n%s", page)
	}
	if _, err := os.Stat(share + "/gocomm/slurm/check.sbatch"); err != nil {
		t.Error(err)
	}
	for line, want := range map[string]string{"pro": "profile", "--routine allg": "allgather", "plan --strategy d": "deepcompile", "check --all": "--all-pairs"} {
		script := `. bash-completion/completions/gocomm; COMP_WORDS=(gocomm ` + line + `); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _gocomm; echo "${COMPREPLY[@]}"`
		if got := shell(t, share, script); got != want {
			t.Errorf("%q completes to %q", line, got)
		}
	}
}
