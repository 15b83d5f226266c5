# Needs the secrets search:url and search:key. The engine may also be tavily or searxng.
action_name: web_search
kind: web_search
engine: brave
url: orgconfig:search:url
api_key: orgconfig:search:key
