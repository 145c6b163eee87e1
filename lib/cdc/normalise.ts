// Turns a decoded record into the JSON of a StoredChange. It looks at one record only, so batch boundaries cannot matter.
import type { CdcConfig, TopicConfig } from '../config/model.ts';
import { BoundedCache } from '../formats/bounded-cache.ts';
import type { DecodedRecord } from '../formats/decoder.ts';
import { quoteJson } from '../formats/json-write.ts';
import type { Datum } from '../formats/value.ts';
import { memberSchema } from '../rows/variant.ts';
import { isBarredName, isUsableName } from '../tables/infer.ts';
import { typedCell, unavailableTest } from './cells.ts';
import { CHANGE_VERSION, type ChangeType, deletesByTombstone, RECORD_KEY, type StoredChange } from './change.ts';
import { readDebezium, readFlattened } from './formats/debezium.ts';
import { readDms } from './formats/dms.ts';
import { asRow, type ChangeEvent, invalidChange, type Reading, type Row } from './formats/event.ts';
import { keyOfKafkaKey, keyOfRow, structuredKey } from './key.ts';
import { unwrapped } from './unwrap.ts';

const OLD_KEY_HEADER = '__debezium.oldkey';
const REMEMBERED_FIELDS = 10_000;

function rowOfOne(name: string, { value, schema }: Datum): Row {
  return { value: new Map([[name, value]]), schema: { type: 'struct', fields: new Map(schema && [[name, schema]]) } };
}

function readUpsert(datum: Datum): Reading {
  if (datum.value === null) return { op: 'delete' };
  return { op: 'upsert', row: asRow(datum) ?? rowOfOne('value', datum) };
}

const READERS: Record<CdcConfig['format'], (value: Datum, config: CdcConfig) => Reading> = {
  debezium: readDebezium,
  'debezium-flat': readFlattened,
  dms: readDms,
  upsert: readUpsert,
};

export class ChangeWriter {
  private readonly config: CdcConfig;
  private readonly keepsCase: boolean;
  private readonly columnNames = new BoundedCache<string, string>(REMEMBERED_FIELDS);
  private readonly isUnavailable: ReturnType<typeof unavailableTest>;

  constructor({ columns }: TopicConfig, config: CdcConfig) {
    this.config = config;
    this.keepsCase = columns?.nameCase === 'preserve';
    this.isUnavailable = config.format.startsWith('debezium') ? unavailableTest(config.unavailableValue) : () => false;
  }

  /** Throws RecordError when the value is not in the topic's format. */
  read(value: Datum): Reading {
    return READERS[this.config.format](unwrapped(value), this.config);
  }

  /** Throws RecordError when the change cannot be applied. */
  write(event: ChangeEvent, record: DecodedRecord, table: string, nowMs: number): string {
    const { topic, partition, offset, timestamp } = record.source;
    const { op, position, kind, server, sourceMs, fromConnector, row } = event;
    const { tableKeys = {}, key: usualKey } = this.config;
    const fields = Object.hasOwn(tableKeys, table) ? tableKeys[table] : usualKey;
    const kafkaKey = this.kafkaKeyOf(record, row, fields);
    const key = op === 'truncate' ? '' : keyOf(event, kafkaKey, fields);
    const isBare = deletesByTombstone(this.config) && fields && !asRow(kafkaKey);
    const messageKey = isBare ? keyOfKafkaKey(kafkaKey, fields) : undefined;
    const change: StoredChange = {
      v: CHANGE_VERSION,
      op,
      key,
      position,
      kind,
      server,
      sourceMs,
      fromConnector,
      schema: event.schema,
      table: event.table,
      messageKey: (op === 'upsert' ? messageKey !== key : !row) ? messageKey : undefined,
      origin: `${topic}/${partition}`,
      arrival: String(offset).padStart(16, '0'),
      sentMs: timestamp >= 0 ? timestamp : nowMs,
      loadedMs: nowMs,
    };
    if (op !== 'upsert' || !row) return JSON.stringify(change);
    const { cells, types, missing } = this.columnsOf(row, asRow(kafkaKey), event.omitted ?? []);
    const keyFields = fields ?? [...(asRow(kafkaKey)?.value.keys() ?? [])];
    const keyBefore = keyOfRow(event.before, keyFields);
    const replacedKey = keyBefore === key || keyBefore === keyOfRow(row, keyFields) ? undefined : keyBefore;
    const oldKey = replacedKey ?? oldKeyInHeaders(record, fields);
    const isMoved = missing.length > 0 && (oldKey !== undefined || event.isInsert);
    const rest: Partial<StoredChange> = {
      types,
      missing: missing.length > 0 ? missing.sort() : undefined,
      moved: isMoved || undefined,
      oldKey: isMoved || replacedKey !== undefined ? oldKey : undefined,
      deletesOldKey: replacedKey !== undefined || undefined,
    };
    return `${JSON.stringify(change).slice(0, -1)},${JSON.stringify(rest).slice(1, -1)},"row":{${cells.join(',')}}}`;
  }

  private kafkaKeyOf(record: DecodedRecord, row: Row | undefined, fields: readonly string[] = []): Datum {
    // DMS keys its messages by table name.
    if (this.config.format === 'dms') return { value: null };
    const key = structuredKey(record.key);
    const [field, ...others] = fields;
    if (this.config.format !== 'upsert' || !row || !field || others.length > 0 || asRow(key)) return key;
    // A single field that the row lacks is the name of a bare key's column.
    const isInRow = row.value.keys().some((name) => name.toUpperCase() === field.toUpperCase());
    return isInRow ? key : rowOfOne(field, key);
  }

  /** The row's fields, and those of the Kafka key that it lacks. */
  private columnsOf(
    row: Row,
    key: Row | undefined,
    omitted: readonly string[],
  ): { cells: string[]; types: [string, ChangeType][]; missing: string[] } {
    const [cells, types]: [string[], [string, ChangeType][]] = [[], []];
    const missing = omitted.map((field) => this.columnName(field));
    const names = new Set<string>();
    for (const source of key && this.config.format === 'upsert' ? [row, key] : [row]) {
      for (const [field, value] of source.value) {
        const name = this.columnName(field);
        if (names.has(name) && source === key) continue;
        if (names.has(name)) {
          throw invalidChange(
            `Two fields of the row would share the column ${name}. Rename one, or set columns.nameCase to "preserve".`,
          );
        }
        names.add(name);
        const isMissing = this.isUnavailable(value);
        const { type, json } = typedCell(isMissing ? null : value, memberSchema(source.schema, field));
        if (isMissing) missing.push(name);
        if (type) types.push([name, type]);
        if (json !== undefined) cells.push(`${quoteJson(name)}:${json}`);
      }
    }
    return { cells, types, missing };
  }

  private columnName(field: string): string {
    const known = this.columnNames.get(field);
    if (known !== undefined) return known;
    // A copy, because a slice would keep its whole record in memory.
    const copy = structuredClone(field);
    return this.columnNames.set(copy, this.nameFor(copy));
  }

  private nameFor(field: string): string {
    const wanted = this.keepsCase ? field : field.toUpperCase();
    const name = wanted === RECORD_KEY || isBarredName(wanted) ? `_${wanted}` : wanted;
    if (isUsableName(name)) return name;
    throw invalidChange(
      `The field ${JSON.stringify(field.slice(0, 100))} cannot be a column, whose name has 1 to 255 characters and no control character. Rename it.`,
    );
  }
}

function keyOf({ op, row }: ChangeEvent, kafkaKey: Datum, fields: readonly string[] | undefined): string {
  const [ofMessage, ofRow] = [keyOfKafkaKey(kafkaKey, fields), fields && keyOfRow(row, fields)];
  // A key that is one bare value may be something else than the configured field.
  const key = asRow(kafkaKey)
    ? (ofMessage ?? ofRow)
    : (ofRow ?? (fields && row && op !== 'delete' ? undefined : ofMessage));
  if (key !== undefined) return key;
  const what = op === 'delete' ? 'delete' : 'change';
  throw invalidChange(
    fields
      ? `The ${what} has no key: neither the Kafka key nor the row has a value for ${fields.join(' and ')}. Check cdc.key, and that the source sends those columns with every change.`
      : `The ${what} has no key: the record has no Kafka key. Name the fields that identify a row in cdc.key, or load the topic without cdc.`,
  );
}

function oldKeyInHeaders({ headers }: DecodedRecord, fields: readonly string[] | undefined): string | undefined {
  const bytes = headers.findLast(({ name }) => name === OLD_KEY_HEADER)?.value;
  const key = bytes && structuredKey({ value: Buffer.from(bytes).toString() });
  return key && asRow(key) ? keyOfKafkaKey(key, fields) : undefined;
}
