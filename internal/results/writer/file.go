package writer

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"gocomm/internal/fault"
	"gocomm/internal/results"
	"gocomm/internal/results/html"
)

var formatsByExtension = map[string]results.Format{".json": results.JSON, ".csv": results.CSV, ".txt": results.Table, ".html": html.Format}

// formatOf returns nil for an unknown extension.
func formatOf(name string) results.Format {
	return formatsByExtension[strings.ToLower(filepath.Ext(name))]
}

// file is a place where results are saved.
type file struct {
	name   string // as the user gave it
	path   string // with links followed, so that saving does not replace a link
	format results.Format
}

// newFiles checks that files can be saved, without changing them.
func newFiles(names []string) (files []file, err error) {
	for _, name := range names {
		f := fileAt(name)
		if f.format == nil {
			return nil, fault.Usage.Errorf("--output %q: the name must end in .json, .csv, .txt or .html", name)
		}
		if err := f.check("output"); err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	return files, nil
}

func fileAt(name string) file {
	return file{name: name, path: followLinks(name), format: formatOf(name)}
}

// check blames a flag if the file cannot be saved.
func (f file) check(flag string) error {
	if err := f.writable(); err != nil {
		return fault.Usage.Errorf("--%s: %w", flag, f.explain(err))
	}
	return nil
}

// followLinks also follows a link whose target does not exist yet.
func followLinks(path string) string {
	const maxLinks = 40
	for range maxLinks {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			dir, _ := filepath.EvalSymlinks(filepath.Dir(path))
			target = filepath.Join(dir, target)
		}
		path = target
	}
	return path
}

func (f file) writable() error {
	info, err := os.Stat(f.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errNotRegular
	default: // renaming would replace even a file that the user has made read-only
		existing, err := os.OpenFile(f.path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		_ = existing.Close() // nothing was written
	}
	pending, err := f.begin()
	if err != nil {
		return err
	}
	_, err = pending.WriteString("\n") // finds a full disk
	_ = pending.Cleanup()              // at worst a temporary file is left
	return err
}

func (f file) begin() (*renameio.PendingFile, error) {
	return renameio.NewPendingFile(f.path,
		renameio.WithTempDir(filepath.Dir(f.path)), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
}

// save changes the file in one step, so that a reader never sees part of it.
func (f file) save(render func(results.Format) ([]byte, error)) error {
	text, err := render(f.format)
	if err != nil {
		return err
	}
	pending, err := f.begin()
	if err != nil {
		return f.explain(err)
	}
	defer func() { _ = pending.Cleanup() }()
	if _, err := pending.Write(text); err != nil {
		return f.explain(err)
	}
	return f.explain(pending.CloseAtomicallyReplace())
}

// explain names the user's file in place of the temporary one.
func (f file) explain(err error) error {
	if err == nil {
		return nil
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return fmt.Errorf("cannot write %q: %w", f.name, err)
}
