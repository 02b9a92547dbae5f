package e2e

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

var (
	fencedCode = regexp.MustCompile("(?ms)^```.*?^```")
	heading    = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInSlug  = regexp.MustCompile(`[^\pL\pN_ -]`)
	link       = regexp.MustCompile(`\]\(([^):]*)\)`)
	// word has the characters of a path, and those that show it to be a URL, a system header or a shell pattern.
	word       = regexp.MustCompile(`[\w./<$*{}-]+(://\S+|#[\w-]+)?`)
	fromTheTop = regexp.MustCompile(`^(docs|scripts|internal|examples|\.ci)/[\w./#-]*$`)
	sourceFile = regexp.MustCompile(`^(\.\./)*(\w[\w./-]*\.(go|c|h|md)(#[\w-]+)?)$`)
	goSymbol   = regexp.MustCompile(`\.[A-Z]\w*$`)
	// foreignFiles belong to other projects.
	foreignFiles = []string{"mpi.h", "cuda.h", "nvml.h"}
)

// anchors returns the names that GitHub gives to a page's headings.
func anchors(page string) (all []string) {
	for _, match := range heading.FindAllStringSubmatch(fencedCode.ReplaceAllString(page, ""), -1) {
		all = append(all, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return all
}

// resolves says whether a path exists, and has the heading that follows its "#", if any.
func resolves(tree fs.FS, target string) bool {
	name, anchor, hasAnchor := strings.Cut(target, "#")
	if !hasAnchor {
		_, err := fs.Stat(tree, path.Clean(name))
		return err == nil
	}
	page, err := fs.ReadFile(tree, path.Clean(name))
	return err == nil && slices.Contains(anchors(string(page)), anchor)
}

// prose returns the text of a file that can cite another: of Go source, its comments and messages.
func prose(name, text string) string {
	switch {
	case path.Ext(name) == ".go":
		var s scanner.Scanner
		s.Init(token.NewFileSet().AddFile(name, -1, len(text)), []byte(text), nil, scanner.ScanComments)
		var parts []string
		for _, kind, literal := s.Scan(); kind != token.EOF; _, kind, literal = s.Scan() {
			if kind == token.COMMENT || kind == token.STRING && !strings.HasSuffix(name, "_test.go") {
				parts = append(parts, strings.NewReplacer(`\n`, " ", `\t`, " ").Replace(literal))
			}
		}
		return strings.Join(parts, " ")
	case slices.Contains([]string{".md", ".c", ".h", ".py", ".yml", ".sbatch"}, path.Ext(name)), name == "Makefile", strings.HasPrefix(text, "#!"):
		return text
	}
	return ""
}

// deadLinks returns the links of a Markdown page that lead nowhere.
func deadLinks(tree fs.FS, name, page string) (dead []string) {
	for _, match := range link.FindAllStringSubmatch(fencedCode.ReplaceAllString(page, ""), -1) {
		target := path.Dir(name) + "/" + match[1]
		if strings.HasPrefix(match[1], "#") {
			target = name + match[1]
		}
		if match[1] == "" || !resolves(tree, target) {
			dead = append(dead, match[0])
		}
	}
	return dead
}

// deadCitations returns the paths in a text that do not exist. A source file may be cited from any of the folders.
func deadCitations(tree fs.FS, folders []string, text string) (dead []string) {
	for _, cited := range word.FindAllString(text, -1) {
		cited = strings.TrimRight(strings.TrimPrefix(cited, "./"), ".")
		exists := true
		if fromTheTop.MatchString(cited) {
			exists = resolves(tree, goSymbol.ReplaceAllString(cited, ""))
		} else if match := sourceFile.FindStringSubmatch(cited); match != nil && !slices.Contains(foreignFiles, cited) {
			exists = slices.ContainsFunc(folders, func(folder string) bool { return resolves(tree, folder+"/"+match[2]) })
		}
		if !exists {
			dead = append(dead, cited)
		}
	}
	return dead
}

func deadReferences(t *testing.T, tree fs.FS) map[string][]string {
	var folders, files []string
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (name == ".git" || name == "dist"):
			return fs.SkipDir
		case entry.IsDir():
			folders = append(folders, name)
		case entry.Type().IsRegular():
			files = append(files, name)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	all := map[string][]string{}
	for _, name := range files {
		content, err := fs.ReadFile(tree, name)
		if err != nil {
			t.Fatal(err)
		}
		var dead []string
		text := prose(name, string(content))
		if path.Ext(name) == ".md" {
			dead = deadLinks(tree, name, text)
			text = link.ReplaceAllString(text, " ")
		}
		if dead = append(dead, deadCitations(tree, folders, text)...); dead != nil {
			all[name] = dead
		}
	}
	return all
}

func TestEveryLinkAndCitedFileExists(t *testing.T) {
	t.Parallel()
	for name, dead := range deadReferences(t, os.DirFS(root)) {
		t.Errorf("%s refers to what does not exist: %s", name, strings.Join(dead, ", "))
	}
}

func TestDeadReferencesAreFound(t *testing.T) {
	t.Parallel()
	tree := fstest.MapFS{}
	for name, text := range map[string]string{
		"CHANGELOG.md": "[a](docs/a.md#the---flag) [b](docs/a.md#code) [c](docs/b.md) [d](https://example.org/x.md) `internal/a.Run` `internal/b`",
		"docs/a.md":    "# The `--flag`\n```\n# code\n```\n[a](#the---flag) [b](#gone) [c](../scripts/run) [d]() a/a.go, b/a.go",
		"scripts/run":  "#!/bin/sh\n# See docs/a.md. See docs/slurm.md.\ngo test ./internal/... scripts/*.sbatch",
		"internal/a/a.go": `package a // #include <stdio.h>, mpi.h and gone.c
			var _ = x.c + "see\ndocs/a.md#gone"`,
	} {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	want := map[string][]string{
		"CHANGELOG.md":    {"](docs/a.md#code)", "](docs/b.md)", "internal/b"},
		"docs/a.md":       {"](#gone)", "]()", "b/a.go"},
		"scripts/run":     {"docs/slurm.md"},
		"internal/a/a.go": {"gone.c", "docs/a.md#gone"},
	}
	if diff := cmp.Diff(want, deadReferences(t, tree)); diff != "" {
		t.Error(diff)
	}
}
