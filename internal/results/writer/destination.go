package writer

import (
	"bufio"
	"errors"
	"io"
	"math"
	"strings"

	"github.com/google/renameio/v2"

	"gocomm/internal/results"
	"gocomm/internal/results/html"
)

// Document is the output of a command that has it all at once. Its JSON is the value itself, unless it
// has a WriteJSON method. Its page is its table, unless it has a Page method.
type Document interface {
	KindName() string
	WriteTable(io.Writer) error
	WriteCSV(io.Writer) error
}

// Write writes a document in one format.
func Write(w io.Writer, format results.Format, doc Document) error {
	switch format {
	case results.Table:
		return doc.WriteTable(w)
	case results.CSV:
		return doc.WriteCSV(w)
	case results.JSON:
		if own, has := doc.(interface{ WriteJSON(io.Writer) error }); has {
			return own.WriteJSON(w)
		}
		return results.WriteJSON(w, doc)
	}
	if own, has := doc.(interface{ Page() html.Page }); has {
		return own.Page().Write(w)
	}
	var table strings.Builder
	if err := doc.WriteTable(&table); err != nil {
		return err
	}
	return html.Page{Kind: doc.KindName(), Text: table.String()}.Write(w)
}

// Destination is what --format and --output ask for.
type Destination struct {
	Format results.Format
	Files  []string
	// Guard, if there is one, may refuse to let a file be replaced.
	Guard Guard
}

// Guard returns an error if the file of that name must not be replaced by what next holds.
type Guard func(name string, next io.Reader) error

// Attachment is a file with a format of its own, such as a trace.
type Attachment struct {
	Flag, Name string
	Write      func(io.Writer) error
}

// Check says why a file cannot be written, or why the guard keeps an attachment's. It changes no file.
func (d Destination) Check(attachments ...Attachment) error {
	if _, err := newFiles(d.Files); err != nil {
		return err
	}
	for _, a := range attachments {
		if err := fileAt(a.Name).check(a.Flag); err != nil {
			return err
		}
		if d.Guard == nil {
			continue
		}
		if err := d.Guard(a.Name, strings.NewReader("")); err != nil {
			return err
		}
	}
	return nil
}

// Publish saves a document and its attachments, and prints it unless stdout is nil. It changes nothing
// if Check fails, or if the guard keeps a file.
func (d Destination) Publish(stdout io.Writer, doc Document, attachments ...Attachment) error {
	if err := d.Check(attachments...); err != nil {
		return err
	}
	var all []Attachment
	for _, name := range d.Files {
		all = append(all, Attachment{Name: name, Write: func(w io.Writer) error { return Write(w, formatOf(name), doc) }})
	}
	all = append(all, attachments...)
	var errs []error
	written := map[*renameio.PendingFile]file{}
	for _, each := range all {
		f := fileAt(each.Name)
		pending, err := f.begin()
		if err == nil {
			defer func() { _ = pending.Cleanup() }()
			err = buffered(pending, each.Write)
		}
		if err != nil {
			errs = append(errs, f.explain(err))
			continue
		}
		if d.Guard != nil {
			if err := d.Guard(f.name, io.NewSectionReader(pending, 0, math.MaxInt64)); err != nil {
				return err
			}
		}
		written[pending] = f
	}
	for pending, f := range written {
		errs = append(errs, f.explain(pending.CloseAtomicallyReplace()))
	}
	if stdout != nil {
		errs = append(errs, buffered(printer{stdout, len(all) > 0}, func(w io.Writer) error { return Write(w, d.Format, doc) }))
	}
	return errors.Join(errs...)
}

func buffered(w io.Writer, write func(io.Writer) error) error {
	out := bufio.NewWriterSize(w, 1<<16)
	if err := write(out); err != nil {
		return err
	}
	return out.Flush()
}
