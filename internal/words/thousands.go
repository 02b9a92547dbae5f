package words

import "fmt"

// Thousands returns "8,030,261,248" for a count that is not negative.
func Thousands(n int64) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", Thousands(n/1000), n%1000)
}
