package rules

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// FromURL returns a source that gets a URL at an interval, or every 5 s if that
// is 0. A user and password in the URL are sent as basic authentication; for
// other credentials pass a client, which may otherwise be nil.
func FromURL(address string, client *http.Client, interval time.Duration) Source {
	client = cmp.Or(client, http.DefaultClient)
	return FromFunc(func(ctx context.Context) ([]byte, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
		if err != nil {
			return nil, errors.New("the address of the rules is not a valid URL; write it as https://host/path, with special characters escaped")
		}
		text, err := fetch(client, request)
		if err != nil {
			// Both the user and the query may hold a secret.
			public := url.URL{Scheme: request.URL.Scheme, Host: request.URL.Host, Path: request.URL.Path}
			return nil, fmt.Errorf("GET %s: %w", &public, err)
		}
		return text, nil
	}, interval)
}

func fetch(client *http.Client, request *http.Request) ([]byte, error) {
	request.Header.Set("Cache-Control", "no-cache")
	response, err := client.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return nil, withURL.Err
	} else if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the status is %d, not 200; check the address and its credentials", response.StatusCode)
	}
	return readBounded(response.Body)
}
