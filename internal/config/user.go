package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/goccy/go-yaml"

	"github.com/convene-dev/convene/internal/textfile"
)

// DefaultMaxConcurrent is how many agents may run at once, across all processes.
const DefaultMaxConcurrent = 8

// User is home's config.yaml. Whatever grants authority is read from here and never from a repository.
type User struct {
	Models         []ScopeEntry              `yaml:"models"`
	Roles          map[string]RolePreference `yaml:"roles"`
	Arbiter        Arbiter                   `yaml:"arbiter"`
	Harnesses      map[string]CustomHarness  `yaml:"harnesses"`
	TrustedFolders []string                  `yaml:"trusted_folders"`
	MaxConcurrent  int                       `yaml:"max_concurrent"`
	Notify         []string                  `yaml:"notify"`
}

// ScopeEntry is a model id or pattern, optionally with the user's own scores and prices.
type ScopeEntry struct {
	ID           string   `yaml:"id"`
	Cost         float64  `yaml:"cost"`
	Intelligence float64  `yaml:"intelligence"`
	Taste        float64  `yaml:"taste"`
	PriceIn      *float64 `yaml:"price_in"`
	PriceOut     *float64 `yaml:"price_out"`
	Notes        string   `yaml:"notes"`
}

// UnmarshalYAML accepts a bare id as well as a mapping.
func (e *ScopeEntry) UnmarshalYAML(unmarshal func(any) error) error {
	if unmarshal(&e.ID) == nil {
		return nil
	}
	type fields ScopeEntry
	return unmarshal((*fields)(e))
}

// RolePreference lists the models for a role, in the order to try them.
type RolePreference struct {
	Models []string `yaml:"models"`
}

// Arbiter configures the model that reconsiders each route before its agent starts.
type Arbiter struct {
	Enabled bool   `yaml:"enabled"`
	Model   string `yaml:"model"`
	Effort  string `yaml:"effort"`
	Guide   string `yaml:"guide"`
}

// CustomHarness is an agent that speaks the Agent Client Protocol.
type CustomHarness struct {
	ACP []string `yaml:"acp"`
}

// LoadUser reads the user's settings. A missing file gives the defaults.
func LoadUser(home Home) (User, error) {
	user := User{MaxConcurrent: DefaultMaxConcurrent}
	data, err := os.ReadFile(home.ConfigFile())
	if errors.Is(err, fs.ErrNotExist) {
		return user, nil
	} else if err != nil {
		return user, err
	}
	err = decodeYAML(home.ConfigFile(), data, &user)
	return user, err
}

func decodeYAML[T any](name string, data []byte, into *T) error {
	text, err := textfile.Decode(data)
	if err == nil {
		err = yaml.Unmarshal(text, into)
	}
	if err != nil {
		return fmt.Errorf("%s: %s", name, yaml.FormatError(err, false, false))
	}
	return nil
}
