package results

import (
	"bytes"
	"cmp"
	"runtime"
	"sync"
)

// Rows returns all of a document's rows as Table or CSV, in parts. It uses every core, so it is for a
// document that was read, and not for one that is being measured.
func Rows(format Format, doc *Document) [][]byte {
	doc = doc.whole()
	parts, _ := inParallel(doc.Results, func(text *bytes.Buffer, row *Row) error {
		_, err := text.Write(format.Row(doc, *row)) // a buffer takes every write
		return err
	})
	return parts
}

// inParallel writes rows in batches, and returns each batch's text in order.
func inParallel(rows []Row, write func(*bytes.Buffer, *Row) error) ([][]byte, error) {
	const batch = 1024
	parts := make([][]byte, (len(rows)+batch-1)/batch)
	errs := make([]error, min(runtime.GOMAXPROCS(0), len(parts)))
	var workers sync.WaitGroup
	for w := range errs {
		workers.Add(1)
		go func() {
			defer workers.Done()
			var text bytes.Buffer
			for part := w; part < len(parts); part += len(errs) {
				text.Reset()
				for i := part * batch; i < min((part+1)*batch, len(rows)); i++ {
					errs[w] = cmp.Or(errs[w], write(&text, &rows[i]))
				}
				parts[part] = bytes.Clone(text.Bytes())
			}
		}()
	}
	workers.Wait()
	return parts, cmp.Or(errs...)
}
