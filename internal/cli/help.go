package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"gocomm/internal/words"
)

func asksForHelp(arg string) bool { return arg == "--help" || arg == "-help" || arg == "-h" }

// help is the text of --help. The library's own sorts the flags by name, repeats every alias, and runs
// far past the width of a terminal.
func (c command) help() string {
	const indent = "      "
	var text strings.Builder
	fmt.Fprintf(&text, "%s: %s\n\nExamples:\n  %s\n", c.program(), c.summary, strings.Join(c.examples, "\n  "))
	if c.program() == "gocomm" {
		text.WriteString("\nWith no command, gocomm runs the benchmark. A command comes first, and has its own --help:\n")
		for _, each := range commands() {
			fmt.Fprintf(&text, "  %-9s %s\n", each.name, each.summary)
		}
		text.WriteString("gocomm --version prints the version.\n")
	}
	var last string
	for _, f := range c.groupedFlags() {
		if group := groupOf(f); group != last {
			fmt.Fprintf(&text, "\n%s:\n", strings.TrimLeft(group, "0123456789. "))
			last = group
		}
		heading, usage := flagParts(f)
		fmt.Fprintf(&text, "  %s\n", heading)
		if usage != "" {
			text.WriteString(words.Wrap(indent+usage, words.Width) + "\n")
		}
	}
	return text.String()
}

func groupOf(f cli.Flag) string {
	grouped, _ := f.(cli.CategorizableFlag)
	return cmp.Or(grouped.GetCategory(), "Options")
}

// groupedFlags keeps the order within a group, since a flag's text may refer to the one before it.
func (c command) groupedFlags() []cli.Flag {
	return slices.SortedStableFunc(slices.Values(c.allFlags()), func(a, b cli.Flag) int { return cmp.Compare(groupOf(a), groupOf(b)) })
}

func dashed(names []string) []string {
	spelt := make([]string, len(names))
	for i, name := range names {
		spelt[i] = strings.Repeat("-", min(len(name), 2)) + name
	}
	return spelt
}

// flagParts reads a usage text that starts with the flag's placeholder, as in "N: untimed calls".
func flagParts(f cli.Flag) (heading, text string) {
	documented, _ := f.(cli.DocGenerationFlag)
	heading, text = strings.Join(dashed(f.Names()), ", "), documented.GetUsage()
	if documented.TakesValue() {
		var placeholder string
		placeholder, text, _ = strings.Cut(text, ": ")
		heading += " " + placeholder
		if value := documented.GetDefaultText(); value != "" {
			heading += fmt.Sprintf("  (default %s)", value)
		}
	}
	return heading, text
}
