import { createAwsPlatform } from '../lib/aws/platform.ts';
import { createSchemaAccess } from '../lib/formats/schema-access.ts';
import { tradeMemoryForCpu } from '../lib/runtime/heap.ts';
import { createIngestHandler } from '../lib/runtime/ingest-handler.ts';

tradeMemoryForCpu(process.env);
const platform = createAwsPlatform(process.env);

export const handler = createIngestHandler(platform, createSchemaAccess(platform));
