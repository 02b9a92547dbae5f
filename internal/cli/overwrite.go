package cli

import (
	"slices"

	"github.com/urfave/cli/v2"

	"gocomm/internal/results/writer"
)

// guard returns nil under --force, and for a command that measures, which sets the earlier file aside.
func (v *values) guard() writer.Guard {
	canForce := slices.ContainsFunc(v.App.Flags, func(f cli.Flag) bool { return f.Names()[0] == "force" })
	measures := !canForce || v.App.Name == "gocomm check" && !v.IsSet("from")
	if measures || v.Bool("force") {
		return nil
	}
	return writer.KeepMeasurement
}
