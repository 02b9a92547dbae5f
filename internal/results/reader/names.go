package reader

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

// parsePlacement returns the standard form of a placement, which is empty if it is not known.
func parsePlacement(name string) (string, error) {
	if name == "" || name == results.InPlace || name == results.OutOfPlace {
		return name, nil
	}
	switch words.Fold(strings.ReplaceAll(name, " ", "")) {
	case "in", "inplace":
		return results.InPlace, nil
	case "out", "outofplace":
		return results.OutOfPlace, nil
	default:
		return "", fmt.Errorf("unknown placement %.40q; write in or out", name)
	}
}

func (c cells) placement() string {
	placement, err := parsePlacement(c.text(placementColumn))
	if err != nil {
		c.Fail(placementColumn, err)
	}
	return placement
}

var nameField = regexp.MustCompile(`"(routine|dtype|op|placement)"\s*:\s*"([^"\\]*)"`)

// standardizeNames respells the rows of a JSON document that a person or a script has edited. It also
// respells the document's text, from which conversions are made.
func standardizeNames(saved *results.Saved) error {
	names := spellings{standard(routine.Parse), standard(dtype.Parse), standard(dtype.ParseOp)}
	respelled := map[[2]string]string{} // by field and name
	respell := func(field string, name *string, to string) {
		if *name != to {
			respelled[[2]string{field, *name}] = to
			*name = to
		}
	}
	for i := range saved.Results {
		row := &saved.Results[i]
		placement, err := parsePlacement(row.Placement)
		if err != nil {
			return fmt.Errorf("result %d: %w", i+1, err)
		}
		respell("placement", &row.Placement, placement)
		respell("routine", &row.Routine, names.routine(row.Routine))
		respell("dtype", &row.DType, names.dtype(row.DType))
		if row.Op != nil {
			respell("op", row.Op, names.op(*row.Op))
		}
	}
	if len(respelled) == 0 {
		return nil
	}
	saved.JSON = nameField.ReplaceAllFunc(saved.JSON, func(text []byte) []byte {
		parts := nameField.FindSubmatch(text)
		name, changed := respelled[[2]string{string(parts[1]), string(parts[2])}]
		if !changed {
			return text
		}
		quoted, _ := json.Marshal(name) // any string has a JSON form
		return fmt.Appendf(nil, `"%s":%s`, parts[1], quoted)
	})
	return nil
}
