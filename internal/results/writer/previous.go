package writer

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"gocomm/internal/fault"
)

// PreviousName returns where the earlier result of an output file is kept. For a link it is beside
// the target, whose folder is known to be writable.
func PreviousName(name string) string { return followLinks(name) + ".previous" }

// IncompleteName returns where a run that ended early is kept, if FILE.previous holds one that did not.
func IncompleteName(name string) string { return followLinks(name) + ".incomplete" }

// KeepPrevious copies each file to FILE.previous. The caller then replaces the file at once, so a
// reader never finds it missing. A file from a run that measured nothing is not kept, since it would
// displace the last result. Nor is a .prom file. Call discard once the run has succeeded.
func (d Destination) KeepPrevious() (discard func(), err error) {
	var displaced Snapshot
	discard = func() { _ = displaced.Restore() } // at worst a spare copy is left
	for _, name := range d.Files {
		if formatOf(name) == nil {
			continue
		}
		if err := keepPrevious(name, &displaced); err != nil {
			discard()
			return nil, fault.Usage.Errorf("--output: cannot keep the earlier result as %q: %w", PreviousName(name), err)
		}
	}
	return discard, nil
}

func keepPrevious(name string, displaced *Snapshot) error {
	earlier, err := openRegular(name)
	if earlier == nil {
		return err
	}
	defer func() { _ = earlier.Close() }()
	start := readStart(earlier)
	if measuredNothing(start) {
		return nil
	}
	kept := PreviousName(name)
	if endedEarly(start) && holdsCompleteRun(kept) {
		kept = IncompleteName(name)
	}
	if err := displaced.Add(kept); err != nil {
		return err
	}
	return copyTo(kept, earlier)
}

func holdsCompleteRun(name string) bool {
	file, _ := openRegular(name)
	if file == nil {
		return false
	}
	defer func() { _ = file.Close() }()
	return !endedEarly(readStart(file))
}

// Snapshot remembers files as they were. It holds them open, which keeps their contents after they
// are replaced, and leaves nothing behind if the process is killed.
type Snapshot struct{ files []heldFile }

type heldFile struct {
	path     string
	contents *os.File // nil if there was no such file
}

// Add remembers a file, or that it does not exist.
func (s *Snapshot) Add(name string) error {
	contents, err := openRegular(name)
	if err == nil {
		s.files = append(s.files, heldFile{followLinks(name), contents})
	}
	return err
}

// Restore puts the files back, and forgets them.
func (s *Snapshot) Restore() (err error) {
	for len(s.files) > 0 { // last first, in case a file was added twice
		last := len(s.files) - 1
		err = errors.Join(err, s.files[last].restore())
		s.files = s.files[:last]
	}
	return err
}

func (h heldFile) restore() error {
	if h.contents == nil {
		return unlessMissing(os.Remove(h.path))
	}
	defer func() { _ = h.contents.Close() }()
	held, _ := h.contents.Stat()
	if now, err := os.Stat(h.path); err == nil && os.SameFile(held, now) {
		return nil
	}
	return copyTo(h.path, h.contents)
}

var errNotRegular = errors.New("it is not a regular file")

// openRegular returns nil for a file that does not exist. It does not open a pipe, which would block.
func openRegular(name string) (*os.File, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, unlessMissing(err)
	}
	if !info.Mode().IsRegular() {
		return nil, errNotRegular
	}
	return os.Open(name)
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// copyTo replaces path in one step, with the source's permissions and modification time.
func copyTo(path string, source *os.File) error {
	info, err := source.Stat()
	if err != nil {
		return err
	}
	path = followLinks(path)
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(info.Mode().Perm()))
	if err != nil {
		return err
	}
	if _, err = io.Copy(pending, io.NewSectionReader(source, 0, info.Size())); err == nil {
		_ = os.Chtimes(pending.Name(), time.Time{}, info.ModTime()) // some file systems keep no times
		err = pending.CloseAtomicallyReplace()
	}
	return errors.Join(err, pending.Cleanup())
}
