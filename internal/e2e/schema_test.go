package e2e

import (
	"encoding/json"
	"fmt"
	"testing"
)

// keeps requires all that an old document held. A new one may hold more.
func keeps(t *testing.T, path string, old, now any) {
	t.Helper()
	switch old := old.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for name, value := range old {
			keeps(t, path+"."+name, value, fields[name])
		}
	case []any:
		items, _ := now.([]any)
		if len(items) != len(old) {
			t.Fatalf("%s has %d items, and had %d", path, len(items), len(old))
		}
		for i := range old {
			keeps(t, fmt.Sprint(path, ".", i), old[i], items[i])
		}
	default:
		if old != now {
			t.Errorf("%s is %v, and was %v", path, now, old)
		}
	}
}

// Schema 1 wrote these on an H100 that two ranks shared. The files never change.
func TestSchema1FilesOpenWhole(t *testing.T) {
	t.Parallel()
	for name, command := range map[string]string{"check": "check --from", "profile": "report"} {
		path := "testdata/schema1/" + name + ".json"
		o := launch{args: command + " " + path + " --format json"}.run(t).succeeds()
		var old, now any
		if json.Unmarshal(readFile(t, path), &old) != nil || json.Unmarshal([]byte(o.stdout), &now) != nil {
			o.fatalf("want JSON")
		}
		keeps(t, name, old, now)
	}
}
