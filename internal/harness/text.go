package harness

import (
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

func stringsOf(list gjson.Result) []string {
	var values []string
	for _, value := range list.Array() {
		values = append(values, value.String())
	}
	return values
}

// textOf reads content that is a string, or a list of blocks with text.
func textOf(content gjson.Result) string {
	if !content.IsArray() {
		return content.String()
	}
	return strings.Join(stringsOf(content.Get("#.text")), "\n")
}

// cutBytes shortens text to at most limit bytes, between characters.
func cutBytes[T string | []byte](text T, limit int) T {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}

// toJSON is for values that always have a JSON form.
func toJSON(value any) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}
