package wire

import (
	"bytes"
	"errors"
	"math"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/gateway/engine"
)

func TestEveryIDIsWrittenAsJSON(t *testing.T) {
	ids := []int32{math.MaxInt32, -1}
	for id := int32(0); id < 1_010_000; id += 1 + id/5000 {
		ids = append(ids, id)
	}
	for _, ids := range [][]int32{ids, append(ids, 999_999, 1_000_000), {}, {0}} {
		body := appendIDs([]byte(`{"p":`), ids)
		if want, _ := json.Marshal(ids); string(body) != `{"p":`+string(want) {
			t.Errorf("%d ids: %.100s", len(ids), body)
		}
	}
}

func TestErrorsQuoteNothing(t *testing.T) {
	client := &Client{Address: "http://e", key: "k3y"}
	for message, want := range map[string]string{
		"1 validation error: {'input': 'secret'}":           "1 validation error (HTTP 400)",
		"This model's limit is 5. Got 'secret'":             "This model's limit is 5. Got (HTTP 400)",
		"min_p is not supported with speculative decoding.": "min_p is not supported with speculative decoding (HTTP 400)",
		"bad\nsecret":                        "bad (HTTP 400)",
		"no such key k3y":                    "Bad Request (HTTP 400)",
		`bad value "maximum context length"`: "bad value (HTTP 400)",
	} {
		if got := client.explain(&Fault{Status: 400, Message: message}, &engine.Leg{}); got.Message != want || got.Cause != engine.Rejected {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}

func TestLocalNameSaysToUseTheAddress(t *testing.T) {
	lookup := &net.OpError{Op: "dial", Err: &net.DNSError{Name: "spark.local", IsNotFound: true}}
	if err := new(Client).broken(t.Context(), lookup); !strings.Contains(err.Error(), "IP address") {
		t.Error(err)
	}
}

const vllmEvent = `{"id":"cmpl-9f2a05b2986e9f89","object":"text_completion","created":1798179178,"model":"smol","choices":` +
	`[{"index":0,"text":"\"]}","logprobs":null,"finish_reason":null,"stop_reason":null,"prompt_token_ids":null,"token_ids":[17]}]}`

func TestDecodingAllocatesNothing(t *testing.T) {
	decode, event := ChoicesDecoder(&engine.Leg{}), []byte(vllmEvent)
	var chunk engine.Chunk
	allocations := testing.AllocsPerRun(100, func() {
		chunk.IDs = chunk.IDs[:0]
		if err := decode(event, &chunk); err != nil || !slices.Equal(chunk.IDs, []int32{17}) {
			t.Fatal(chunk.IDs, err)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestTheShortWayReadsAnEventAsTheLongWayDoes(t *testing.T) {
	const short = `"finish_reason":null,"token_ids":[5]`
	quoted, _ := json.Marshal(short)
	for choice, isShort := range map[string]bool{
		short: true, `"finish_reason":null,"prompt_token_ids":[7],"token_ids":[5]`: true,
		`"text":` + string(quoted) + `,"finish_reason":null,"token_ids":[6]`:   true,
		`"text":` + string(quoted) + `,"finish_reason":"stop","token_ids":[6]`: false,
		`"finish_reason":null,"token_ids":[5,6]`:                               false,
		`"finish_reason":null,"token_ids":[]`:                                  false,
		`"finish_reason":null,"token_ids":[-5]`:                                false,
		`"finish_reason":null,"token_ids":null,"text":"x"`:                     false,
		`"token_ids":[5],"finish_reason":null,"index":0`:                       false,
		`"finish_reason": null, "token_ids": [5]`:                              false,
	} {
		event, leg := []byte(`{"choices":[{`+choice+`}]}`), &engine.Leg{}
		got, want := engine.Chunk{Generated: 1}, engine.Chunk{Generated: 1}
		gotErr, wantErr := ChoicesDecoder(leg)(event, &got), decodeChoices(event, leg, &want)
		if _, ok := loneID(event); ok != isShort || !reflect.DeepEqual(got, want) || !errors.Is(gotErr, wantErr) {
			t.Errorf("%s: got %+v and %v, want %+v and %v; the short way: %v", choice, got, gotErr, want, wantErr, ok)
		}
	}
}

func FuzzMembers(f *testing.F) {
	f.Add([]byte(vllmEvent))
	f.Add([]byte(`{"a": [[0.5, 1, "]"], [1,[2],{"b":3}]], "c": {"d": "\\"}, "e": -1e3}`))
	f.Add([]byte(`{"choices":[{"token_ids":[1],"logprobs":{"token_logprobs":[-1],"top_logprobs":[{"token_id:1":-1}]}}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = ChoicesDecoder(&engine.Leg{Logprobs: true, TopLogprobs: 2})(data, new(engine.Chunk))
		var want map[string]jsontext.Value
		if json.Unmarshal(data, &want) != nil {
			return
		}
		count := 0
		for key, value := range Members(data) {
			if count++; !bytes.Equal(value, want[string(AppendString(nil, []byte(`"`+string(key)+`"`)))]) {
				t.Fatalf("%s is %s", key, value)
			}
		}
		if count != len(want) {
			t.Fatalf("%d members of %d", count, len(want))
		}
	})
}

func longPrompt() []int32 {
	ids := make([]int32, 60_000)
	for i := range ids {
		ids[i] = int32(i * 7919 % 200_000 >> (i * i % 11))
	}
	return ids
}

func BenchmarkLongPrompt(b *testing.B) {
	ids, data := longPrompt(), []byte(nil)
	b.Run("write", func(b *testing.B) {
		for b.Loop() {
			data = appendIDs(data[:0], ids)
		}
	})
	b.Run("json.Marshal", func(b *testing.B) {
		for b.Loop() {
			_, _ = json.Marshal(ids)
		}
	})
}

// BenchmarkDecode has a leg's first event go the long way, as it does in a stream.
func BenchmarkDecode(b *testing.B) {
	echo, _ := json.Marshal(longPrompt())
	run := func(name, text string, generated int) {
		b.Run(name, func(b *testing.B) {
			decode, event := ChoicesDecoder(&engine.Leg{}), []byte(text)
			var chunk engine.Chunk
			for b.Loop() {
				chunk.IDs, chunk.Generated = chunk.IDs[:0], generated
				_ = decode(event, &chunk)
			}
		})
	}
	run("first with an echo", strings.Replace(vllmEvent, `ids":null`, `ids":`+string(echo), 1), 0)
	run("first", vllmEvent, 0)
	run("later", vllmEvent, 1)
}
