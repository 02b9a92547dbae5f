package jsonfile

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// endless repeats a text for ever, and counts what was taken.
type endless struct {
	text  string
	taken int
}

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = e.text[(e.taken+i)%len(e.text)]
	}
	e.taken += len(p)
	return len(p), nil
}

func TestEndlessInputIsRefusedEarlyWithItsLimit(t *testing.T) {
	for _, c := range []struct{ start, repeated, limit string }{
		{`{"a":"`, "x", "16 MiB"},
		{`{"a":"`, `\",`, "16 MiB"},
		{`{"a":`, "1", "16 MiB"},
		{`{`, " \n", "16 MiB"},
		{`{"a":`, "[", "100 deep"},
		{``, `{"a":`, "100 deep"},
		{``, `{}`, "250,000"},
		{`{`, `"a":1,`, "100,000 fields"},
		{`{"results":[`, `{},`, "2 million results"},
		{`{"hosts":[`, `{},`, "5 million"},
		{`{"a":[`, `"xxxxxxxx",`, "larger than 64 MiB"},
		{`{"pairs":[`, `{},`, "10 million pairs"},
		{`{"a":[`, `0,`, "30 million"},
	} {
		rest := &endless{text: c.repeated}
		_, err := Read(io.MultiReader(strings.NewReader(c.start), rest), 64<<20)
		if err == nil || !strings.Contains(err.Error(), c.limit) || rest.taken > 66<<20 {
			t.Errorf("%s%s...: %v, after %d bytes", c.start, c.repeated, err, rest.taken)
		}
	}
}

func TestStringsHideTheirPunctuationAndObjectsAreFoundWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var want []string
		for _, value := range rapid.SliceOfN(rapid.StringOf(rapid.SampledFrom([]rune(`{}[],"\ a`))), 1, 4).Draw(t, "values") {
			object, _ := json.Marshal(map[string]string{value: strings.Repeat(value, 200)})
			want = append(want, string(object))
		}
		text, err := ReadText(strings.NewReader(strings.Join(want, rapid.SampledFrom([]string{"", "\r\n", " "}).Draw(t, "between"))))
		if err != nil {
			t.Fatal(err)
		}
		objects, err := Split(text)
		if err != nil || len(objects) != len(want) {
			t.Fatalf("%d objects, %v", len(objects), err)
		}
		for i, object := range objects {
			if string(object.Text) != want[i] {
				t.Fatalf("got %s, want %s", object.Text, want[i])
			}
		}
	})
}
