package check

import (
	"testing"
	"time"
)

func TestTheLimitOfTheFirstConnection(t *testing.T) {
	for _, c := range []struct {
		hosts            int
		timeout, startup time.Duration
		given            bool
		want             time.Duration
	}{
		{2, 60, 600, false, 600},
		{1, 60, 600, false, 180},
		{1, 60, 600, true, 600},
		{1, 300, 600, false, 600},
		{1, 900, 600, false, 900},
		{1, 0, 600, false, 0},
		{1, 60, 0, true, 0},
	} {
		config := Config{Timeout: c.timeout, StartupTimeout: c.startup, StartupTimeoutGiven: c.given}
		if got := config.firstConnectLimit(c.hosts); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
