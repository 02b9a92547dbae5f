package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/words"
)

// rewordUnknownFlag spells the flag as the user did, and suggests another.
func rewordUnknownFlag(err error, args []string, known []cli.Flag) error {
	name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if !unknown {
		return err
	}
	names := []string{"--help"}
	for _, f := range known {
		names = append(names, dashed(f.Names())...)
	}
	typed := dashed([]string{name})[0]
	if slices.ContainsFunc(args, func(arg string) bool { return arg == "-"+name || strings.HasPrefix(arg, "-"+name+"=") }) {
		typed = "-" + name
	}
	if name == "o" {
		name = "output"
	}
	return fmt.Errorf("unknown flag %s%s", typed, words.Hint(name, names))
}

// parseOp suggests --output to a user who gave -o a file name.
func parseOp(text string) (dtype.Op, error) {
	op, err := dtype.ParseOp(text)
	if err != nil && filepath.Ext(text) != "" {
		return op, fmt.Errorf("%q is not a reduction (did you mean --output?)", text)
	}
	return op, err
}

// hintForArgument helps with a command that is misspelt or out of place, or a routine without its flag.
func hintForArgument(argument, program string) string {
	var names []string
	for _, c := range commands() {
		names = append(names, c.name)
	}
	switch _, err := routine.Parse(argument); {
	case program != "gocomm":
		return ""
	case slices.Contains(names, argument):
		return " (a command comes before its flags)"
	case err == nil:
		return " (did you mean --routine " + argument + "?)"
	}
	return words.Hint(argument, names)
}
