// with_colly SEEDS OUTPUT DELAY SCOPE: one collector for each site, with four requests open on each. It has no delay.
package main

import (
	"bufio"
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"sync"

	"github.com/gocolly/colly/v2"
)

func main() {
	seeds, _ := os.ReadFile(os.Args[1])
	file, _ := os.Create(os.Args[2])
	output := bufio.NewWriter(file)
	defer output.Flush()
	encoder := json.NewEncoder(output)
	encoder.SetEscapeHTML(false)
	var lock sync.Mutex
	var collectors []*colly.Collector
	for _, seed := range strings.Fields(string(seeds)) {
		home := seed[:strings.LastIndex(seed, "/")+1]
		collector := colly.NewCollector(colly.Async(true))
		collector.IgnoreRobotsTxt = false
		collector.DisableCookies()
		collector.WithTransport(&http.Transport{MaxIdleConnsPerHost: 4})
		collector.Limit(&colly.LimitRule{DomainGlob: "*", Parallelism: 4})
		collector.OnHTML("html", func(page *colly.HTMLElement) {
			request := page.Request
			record := map[string]any{
				"url": request.URL.String(), "status": 200, "title": page.ChildText("title"), "body": string(page.Response.Body),
			}
			lock.Lock()
			encoder.Encode(record)
			lock.Unlock()
			met := map[string]bool{"": true}
			for _, href := range page.ChildAttrs("a[href]", "href") {
				if href, _, _ = strings.Cut(href, "#"); !met[href] {
					met[href] = true
					if link := request.AbsoluteURL(href); strings.HasPrefix(link, home) {
						request.Visit(link)
					}
				}
			}
		})
		collector.Visit(seed)
		collectors = append(collectors, collector)
	}
	for _, collector := range collectors {
		collector.Wait()
	}
}
