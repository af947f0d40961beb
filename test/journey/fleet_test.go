package journey_test

import (
	"debug/buildinfo"
	"strings"
	"testing"
)

func TestConveneIsBuiltWithoutTemporal(t *testing.T) {
	info, err := buildinfo.ReadFile(programs.Path("convene"))
	if err != nil || len(info.Deps) == 0 {
		t.Fatalf("cannot list convene's modules: %v", err)
	}
	for _, module := range info.Deps {
		if strings.HasPrefix(module.Path, "go.temporal.io/") {
			t.Errorf("convene links %s, which slows every start; it belongs in convene-fleet", module.Path)
		}
	}
}
