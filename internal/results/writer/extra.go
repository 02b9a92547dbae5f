package writer

import "gocomm/internal/fault"

// Extra is a file that a flag of its own asks for, such as a trace.
type Extra struct{ file file }

// NewExtra checks that a file can be saved, without changing it.
func NewExtra(flag, name string) (Extra, error) {
	f := file{name: name, path: followLinks(name)}
	if err := f.writable(); err != nil {
		return Extra{}, fault.Usage.Errorf("--%s: %w", flag, f.explain(err))
	}
	return Extra{f}, nil
}

// Save replaces the file in one step.
func (e Extra) Save(text []byte) error { return e.file.replace(text) }
