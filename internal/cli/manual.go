package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/job/version"
	"gocomm/internal/words"
)

// ManualPage returns gocomm(1), made from the texts of --help.
func ManualPage() string {
	escape := strings.NewReplacer(`\`, `\e`, "-", `\-`, "\n", "\n\\&").Replace
	var page strings.Builder
	fmt.Fprintf(&page, ".TH GOCOMM 1 \"\" \"gocomm %s\"\n.SH NAME\ngocomm \\- %s\n", version.String(), benchmarkCommand.summary)
	for _, c := range slices.Insert(commands(), 0, benchmarkCommand) {
		heading := "GOCOMM " + strings.ToUpper(c.name)
		if c.name == "" {
			heading = "THE BENCHMARK"
		}
		fmt.Fprintf(&page, ".SH %s\n\\&%s.\n.PP\n.EX\n\\&%s\n.EE\n", heading, escape(strings.ToUpper(c.summary[:1])+c.summary[1:]), escape(strings.Join(c.examples, "\n")))
		for _, f := range c.groupedFlags() {
			heading, text := flagParts(f)
			fmt.Fprintf(&page, ".TP\n.B %s\n\\&%s\n", escape(strings.Join(strings.Fields(heading), " ")), escape(text))
		}
	}
	return page.String() + ".SH EXIT STATUS\n0 success; 1 a failure, or an inconclusive check; 2 bad usage or input; 4 a timeout;\n" +
		"7 a missed threshold, a regression or an unhealthy verdict; 8 wrong data.\n" +
		".SH ENVIRONMENT\nGOCOMM_MPI_LIB and GOCOMM_NCCL_LIB name the libraries to load, and GOCOMM_MPIRUN an mpirun for \\-g.\n" +
		"GOCOMM_TOKEN is a secret that the ranks of a job without MPI share.\n"
}

// Completion returns a script for bash, which zsh also reads after bashcompinit.
func Completion() string {
	var cases, names []string
	for _, c := range append(commands(), benchmarkCommand) {
		pattern := c.name
		if c.name == "" {
			pattern = "*"
		} else {
			names = append(names, c.name)
		}
		var options, values []string
		for _, f := range c.allFlags() {
			options = append(options, "--"+f.Names()[0])
			if choices := choicesOf(f); choices != nil {
				values = append(values, fmt.Sprintf("    %s) words=%q ;;\n", strings.Join(dashed(f.Names()), " | "), strings.Join(choices, " ")))
			}
		}
		cases = append(cases, fmt.Sprintf("  %s)\n    options=%q\n    case $previous in\n%s    esac ;;\n",
			pattern, strings.Join(append(options, "--help"), " "), strings.Join(values, "")))
	}
	return fmt.Sprintf(`_gocomm() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} options words=
  case ${COMP_WORDS[1]} in
%s  esac
  ((COMP_CWORD > 1)) || words=%q
  [[ $current != -* ]] || words=$options
  COMPREPLY=($(compgen -W "$words" -- "$current"))
}
complete -o default -F _gocomm gocomm
`, strings.Join(cases, ""), strings.Join(names, " "))
}

func choicesOf(f cli.Flag) []string {
	documented, _ := f.(cli.DocGenerationFlag)
	placeholder, _, _ := strings.Cut(documented.GetUsage(), ": ")
	if strings.Contains(placeholder, "|") {
		return strings.Split(placeholder, "|")
	}
	return map[string][]string{
		"routine": words.Names(append(routine.All(), routine.AllToAllV)), "dtype": words.Names(dtype.Types()), "op": words.Names(dtype.Ops()),
	}[f.Names()[0]]
}
