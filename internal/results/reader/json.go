package reader

import (
	"errors"
	"fmt"
	"io"

	"gocomm/internal/input/jsonfile"
	"gocomm/internal/input/sheet"
	"gocomm/internal/results"
	"gocomm/internal/results/perflog"
)

func readJSON(r io.Reader) ([]results.Saved, error) {
	text, err := jsonfile.ReadText(r)
	if err != nil {
		return nil, err
	}
	if perflog.IsJSON(text) {
		return converted(perflog.ReadJSON(text))
	}
	objects, err := jsonfile.Split(text)
	if err != nil {
		return nil, err
	}
	all := make([]results.Saved, len(objects))
	for i, object := range objects {
		if err := readDocument(object, &all[i]); err != nil {
			if len(objects) > 1 {
				err = fmt.Errorf("document %d: %w", i+1, err)
			}
			return nil, err
		}
	}
	return all, nil
}

func readDocument(object jsonfile.Object, saved *results.Saved) error {
	kind, err := checkSchema(object)
	if err != nil {
		return err
	}
	saved.Kind, saved.JSON = kind, object.Text
	if kind == results.CheckKind || kind == results.PairsKind {
		saved.Check, err = readCheck(object, kind)
		return err
	}
	if err := checkRows(object, kind); err != nil {
		return err
	}
	saved.Complete = true // unless it says otherwise
	if err := object.Decode(&saved.Document); err != nil {
		return err
	}
	if err := standardizeNames(saved); err != nil {
		return err
	}
	return checkPattern(saved.Document)
}

func checkPattern(doc results.Document) error {
	for i, row := range doc.Results {
		if doc.Pattern != nil && (row.Pattern == nil || len(row.Pattern.Cells) != len(doc.Pattern.Columns)) {
			return fmt.Errorf(`result %d: "pattern" does not have a cell for each of the pattern file's columns`, i+1)
		}
	}
	return nil
}

// checkSchema comes first, because another schema may give any field another type.
func checkSchema(object jsonfile.Object) (kind string, err error) {
	var head struct {
		Schema *int `json:"schema"`
		Kind   any  `json:"kind"`
	}
	switch err := object.Decode(&head); {
	case err != nil:
		return "", err
	case head.Schema == nil || *head.Schema < 1:
		return "", errors.New(`this is not a result of gocomm or nccl-tests: it has no "schema" of 1 or more`)
	case *head.Schema > results.Schema:
		return "", fmt.Errorf("it has schema %d, and this gocomm reads up to schema %d; use a newer gocomm", *head.Schema, results.Schema)
	}
	kind, _ = head.Kind.(string)
	return kind, nil
}

// checkRows finds the missing numbers that would otherwise read as 0.
func checkRows(object jsonfile.Object, kind string) error {
	var doc struct {
		Results []struct {
			Bytes *float64 `json:"bytes"`
			Time  *float64 `json:"time_us"`
		} `json:"results"`
	}
	if err := object.Decode(&doc); err != nil {
		return err
	}
	if doc.Results == nil {
		return fmt.Errorf(`this %.40q document has no "results"`, kind)
	}
	for i, row := range doc.Results {
		for _, field := range []struct {
			name  string
			value *float64
		}{{"bytes", row.Bytes}, {"time_us", row.Time}} {
			if field.value == nil {
				return fmt.Errorf("result %d: %q is missing", i+1, field.name)
			}
			if *field.value < 0 || *field.value > sheet.MaxNumber {
				return fmt.Errorf("result %d: %q is %v, not from 0 to 2^50", i+1, field.name, *field.value)
			}
		}
	}
	return nil
}
