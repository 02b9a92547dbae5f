package cli

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"gocomm/internal/fault"
	"gocomm/internal/input"
	"gocomm/internal/results/writer"
)

type opener = func(name string, read func(io.Reader) error) error

var errOverwritesInput = errors.New("would overwrite the input")

// savedFile is a file that a flag asks for. Its name is empty if the flag was not given.
type savedFile struct{ flag, name string }

func allSaved(to writer.Destination, more []savedFile) (all []savedFile) {
	for _, name := range to.Files {
		all = append(all, savedFile{"output", name})
	}
	return append(all, more...)
}

// inputsKept is input.Read for a command that saves files. It refuses an input that is one of them.
func (s stdio) inputsKept(to writer.Destination, more ...savedFile) opener {
	return func(name string, read func(io.Reader) error) error {
		if err := s.checkNotOutput(name, allSaved(to, more)); err != nil {
			return err
		}
		return input.Read(name, s.stdin, read)
	}
}

// inputsApart refuses an input that is also an output, for a run that replaces its files before it
// reads its inputs.
func (v *values) inputsApart(to writer.Destination) error {
	replaced := allSaved(to, nil)
	for _, name := range to.Files {
		replaced = append(replaced, savedFile{"output", writer.PreviousName(name)}, savedFile{"output", writer.IncompleteName(name)})
	}
	for _, flag := range []string{"patternfile", "baseline", "graph", "transformer", "model"} {
		if err := v.checkNotOutput(v.String(flag), replaced); err != nil {
			return err
		}
	}
	return nil
}

func (s stdio) checkNotOutput(name string, all []savedFile) error {
	source, _ := os.Stat(name)
	if file, isFile := s.stdin.(*os.File); isFile && name == "-" {
		source, _ = file.Stat()
	}
	for _, saved := range all {
		if existing, err := os.Stat(saved.name); err == nil && source != nil && os.SameFile(source, existing) {
			return fault.Usage.Errorf("--%s %q %w", saved.flag, saved.name, errOverwritesInput)
		}
	}
	return nil
}

// savedApart refuses two flags that name one file, of which the second would replace the first.
func (v *values) savedApart(to writer.Destination, more ...savedFile) {
	path := func(f savedFile) string {
		absolute, _ := filepath.Abs(f.name)
		return absolute
	}
	all := allSaved(to, more)
	for _, f := range more {
		first := all[slices.IndexFunc(all, func(other savedFile) bool { return path(other) == path(f) })]
		if f.name != "" && first.flag != f.flag {
			v.refuse("--%s and --%s both name %q", first.flag, f.flag, f.name)
		}
	}
}

func isTerminal(r io.Reader) bool {
	file, isFile := r.(*os.File)
	if !isFile {
		return false
	}
	_, err := unix.IoctlGetTermios(int(file.Fd()), unix.TCGETS)
	return err == nil
}
