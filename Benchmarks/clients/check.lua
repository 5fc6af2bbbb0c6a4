-- For wrk: sends the target that is named first, and counts responses that are not a 200 with the body named second.

local threads = {}
local expected
wrong = 0

-- The URL's host is only the name for the handshake, and is never looked up.
local resolve = wrk.resolve
function wrk.resolve(_, port)
  resolve("127.0.0.1", port)
end

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  wrk.path, expected = args[1], args[2]
end

function response(status, _, body)
  if status ~= 200 or body ~= expected then
    wrong = wrong + 1
  end
end

function done(summary)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.timeout
  for _, thread in ipairs(threads) do
    failed = failed + thread:get("wrong")
  end
  print(summary.requests .. " " .. failed)
end
