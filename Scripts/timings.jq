# Shows one task record as a line of facts and a line of timings.

def seconds: (.[0:19] + "Z" | fromdate) + ("0" + .[19:-1] | tonumber);

def phase($name; $from; $to):
  select($from and $to) | "\($name) \((($to | seconds) - ($from | seconds)) * 1e5 | round / 100) ms";

(.transactionMetrics | last) as $attempt
| ([.outcome, .user, $attempt.networkProtocolName, $attempt.negotiatedTLSProtocolVersion] | map(values)) as $facts
| [ $attempt
    | phase("dns"; .domainLookupStartDate; .domainLookupEndDate),
      phase("connect"; .connectStartDate; .secureConnectionStartDate // .connectEndDate),
      phase("tls"; .secureConnectionStartDate; .secureConnectionEndDate),
      phase("wait"; .requestEndDate; .responseStartDate),
      phase("total"; .fetchStartDate; .responseEndDate)
  ] as $timings
| ($facts | "record:  " + join(", ")), ($timings | select(length > 0) | "timings: " + join(", "))
