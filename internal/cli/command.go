package cli

import (
	"cmp"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"gocomm/internal/fault"
	"gocomm/internal/job/version"
	"gocomm/internal/nccltests"
	"gocomm/internal/results/writer"
)

// command is a subcommand, or the benchmark.
type command struct {
	name, summary string
	examples      []string
	// launched means that it may run on every rank, which then report a bad command line together.
	launched       bool
	takesArguments bool
	flags          func() []cli.Flag
	// read turns the flags into a task. It leaves the first usage error in v.
	read func(v *values) task
	// standsInFor is the nccl-tests program whose name gocomm was started under, if any.
	standsInFor string
}

// recode gives an error the exit code that the command's callers expect.
func (c command) recode(err error) error {
	if c.standsInFor != "" {
		return nccltests.Recode(err)
	}
	return err
}

// task is the call that a command line asks for. Either alone or onEveryRank is set.
type task struct {
	// alone never opens MPI.
	alone       func() error
	onEveryRank func(r rank) error
	// onStart, if set, runs on rank 0 before the ranks join. It is where a command marks its files
	// as incomplete and calls OnExit, so that they never hold an old result, however the job ends.
	onStart        func(saver *writer.Saver) error
	bootstrap      string
	startupTimeout time.Duration
}

// program is the command as it is typed.
func (c command) program() string { return cmp.Or(c.standsInFor, strings.TrimSpace("gocomm "+c.name)) }

// parse returns an empty task once it has printed the help or the version.
func (c command) parse(args []string, std stdio) (t task, err error) {
	if slices.ContainsFunc(args, asksForHelp) {
		_, err := io.WriteString(std.stdout, c.help())
		return task{}, err
	}
	name := c.program()
	app := &cli.App{
		Name: name, Flags: c.allFlags(),
		HideHelp:                  true,
		DisableSliceFlagSeparator: true,
		Writer:                    std.stdout,
		ExitErrHandler:            func(*cli.Context, error) {},
		OnUsageError:              func(_ *cli.Context, err error, _ bool) error { return err },
	}
	if name == "gocomm" {
		app.Version = version.String()
	}
	v := &values{stdio: std}
	app.Action = func(context *cli.Context) error {
		v.Context = context
		if v.Args().Present() && !c.takesArguments {
			v.refuse("unexpected argument %q%s; see %s --help", v.Args().First(), hintForArgument(v.Args().First(), name), name)
		}
		t = c.withLaunchFlags(v, c.read(v))
		return nil
	}
	if err := app.Run(append([]string{name}, flagsFirst(args, app.Flags)...)); err != nil {
		return task{}, fault.Usage.Errorf("%w; see %s --help", rewordUnknownFlag(err, args, app.Flags), name)
	}
	return t, v.err
}

// flagsFirst lets flags follow arguments: the library stops reading them at the first argument.
func flagsFirst(args []string, known []cli.Flag) []string {
	takesValue := func(arg string) bool {
		f, isFlag := flagNamed(strings.TrimLeft(arg, "-"), known).(cli.DocGenerationFlag)
		return isFlag && f.TakesValue()
	}
	var flags, arguments []string
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--":
			arguments, i = append(arguments, args[i+1:]...), len(args)
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			arguments = append(arguments, arg)
		case !takesValue(arg):
			flags = append(flags, detach(arg, known))
		case i+1 == len(args):
			return append(flags, arg) // the library says that the value is missing
		default:
			flags, i = append(flags, arg, args[i+1]), i+1
		}
	}
	return slices.Concat(flags, []string{"--"}, arguments)
}
