package reader

import (
	"bytes"
	"encoding/json"
	"fmt"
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
	return respellJSON(saved, respelled)
}

func respellJSON(saved *results.Saved, respelled map[[2]string]string) (err error) {
	var doc map[string]any
	decoder := json.NewDecoder(bytes.NewReader(saved.JSON))
	decoder.UseNumber()
	if err := decoder.Decode(&doc); err != nil {
		return err
	}
	rows, _ := doc["results"].([]any)
	for _, row := range rows {
		fields, _ := row.(map[string]any)
		for field, value := range fields {
			name, _ := value.(string)
			if standard, changed := respelled[[2]string{field, name}]; changed {
				fields[field] = standard
			}
		}
	}
	saved.JSON, err = json.Marshal(doc)
	return err
}
