// Package cli is gocomm's command line: it turns flags into a call, and an error into one message and
// an exit code.
package cli

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
	"syscall"

	"gocomm/internal/fault"
	"gocomm/internal/job/launcher"
	"gocomm/internal/nccltests"
	"gocomm/internal/results/writer"
)

// commands lists the subcommands. Without one, gocomm runs the benchmark.
func commands() []command {
	return []command{
		topoCommand,
		checkCommand,
		profileCommand,
		tuneCommand,
		idealCommand,
		analyzeCommand,
		patternsCommand,
		predictCommand,
		layoutsCommand,
		planCommand,
		reportCommand,
		compareCommand,
	}
}

// stdio is the program's standard input and outputs.
type stdio struct {
	stdin          io.Reader
	stdout, stderr io.Writer
}

// say prints a message on stderr.
func (s stdio) say(message any) { writer.Say(s.stderr, message) }

func (s stdio) sayAll(messages []string) {
	for _, message := range messages {
		s.say(message)
	}
}

// Run runs the command line and returns its exit code. args[0] is the program's name. A command that
// starts MPI must be run on the locked main thread, and only once in a process.
func Run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	std := stdio{stdin, stdout, stderr}
	c, rest := findCommand(args[1:])
	if path := cmp.Or(launcher.StartedAs(), args[0]); nccltests.Claims(path) {
		c = standInCommand(path, args[1:])
		rest = longForms(args[1:], c.allFlags())
	}
	var launch launcher.Launch
	if c.usesLauncher(rest) {
		launch = launcher.Detect()
	}
	parsing := std
	if launch.Rank != 0 { // only rank 0 prints the help
		parsing.stdout = io.Discard
	}
	t, err := c.parse(rest, parsing)
	switch {
	case err != nil && launch.Launched(), err == nil && t.onEveryRank != nil:
		return int(c.runJob(std, t, err))
	case err == nil && t.alone != nil:
		err = t.alone()
	}
	var exit passedOn
	switch {
	case errors.As(err, &exit):
		return int(exit)
	case errors.Is(err, syscall.EPIPE): // no message, as with any program before "| head"
		return int(fault.CodeOf(fault.StoppedBy(syscall.SIGPIPE)))
	case err != nil:
		std.say(err)
	}
	return int(fault.CodeOf(c.recode(err)))
}

// usesLauncher is false for a command line that only reads files. Such a command runs alone even if it
// has inherited a launcher's variables. It goes by the raw arguments, since they may not parse.
func (c command) usesLauncher(args []string) bool {
	given := func(flag string) bool {
		return slices.ContainsFunc(args, func(arg string) bool {
			name, value, _ := strings.Cut(arg, "=")
			return (name == "-"+flag || name == "--"+flag) && value != "false"
		})
	}
	switch c.name {
	case "check":
		return !given("from")
	case "plan":
		return given("run")
	default:
		return c.launched
	}
}

func findCommand(args []string) (c command, rest []string) {
	if len(args) > 0 && (args[0] == "help" || asksForHelp(args[0])) {
		c, _ = findCommand(args[1:])
		return c, []string{"--help"}
	}
	for _, c := range commands() {
		if len(args) > 0 && args[0] == c.name {
			return c, args[1:]
		}
	}
	return benchmarkCommand, args
}
