import { RECORD_CHANGE } from '../cdc/change.ts';
import type { Datum } from '../formats/value.ts';
import { recordBytes } from '../kafka/record-bytes.ts';
import { DECLINED } from '../kernel/kernel.ts';
import { RECORD_METADATA } from '../tables/definition.ts';
import type { Binding } from './binding.ts';
import { Misfit } from './cell.ts';
import { Evolution } from './evolution.ts';
import { type MetadataWriter, type Provenance, structuredMetadata } from './metadata.ts';
import { PartWriter } from './part-writer.ts';
import { PlainRow } from './plain-row.ts';
import type { RawRowWriter } from './raw-row.ts';
import { type Literal, literal, type RowBuffer } from './row-buffer.ts';
import type { BoundTable } from './topic-plan.ts';

const CHANGE_LABEL = literal(`,"${RECORD_CHANGE}":`);

/** One batch's rows for one table, and the changes that they need of it. */
export class TableRows {
  readonly binding: Binding;
  readonly writer: PartWriter;
  readonly evolution: Evolution;
  readonly topicNames = new Set<string>();
  ignoredFields = 0;
  /** The table turned a record away, which a newer description of it might not. */
  refusedRecord = false;
  private readonly raw: RawRowWriter | undefined;
  private readonly metadata: MetadataWriter | undefined;
  private readonly metadataLabel: Literal;

  constructor({ binding, raw }: BoundTable, metadata: MetadataWriter | undefined) {
    this.binding = binding;
    this.raw = raw;
    this.metadata = metadata;
    this.metadataLabel = literal(`,${binding.metadataColumn?.label ?? `"${RECORD_METADATA}":`}`);
    this.writer = new PartWriter(binding.topic.codec, binding.topic.batch.maxBytes);
    this.evolution = new Evolution(binding.layout, binding.rules.maxColumns);
  }

  /** False when the value in `recordBytes` has to be decoded and given to `add`. */
  addRaw(index: number, provenance: Provenance): boolean {
    if (!this.raw) return false;
    this.beginRow(provenance);
    const ignored = this.raw.write(this.writer.buffer, recordBytes);
    if (ignored === DECLINED) return false;
    this.commit(index, provenance, ignored);
    return true;
  }

  /** `change` is the JSON of a change topic's StoredChange. */
  add(index: number, provenance: Provenance, value: Datum, change?: RowBuffer): void {
    const refusedBefore = this.refusedRecord;
    this.refusedRecord = true; // Stands if anything below throws.
    this.beginRow(provenance);
    if (change) {
      this.writer.buffer.literal(CHANGE_LABEL);
      this.writer.buffer.copy(change, 0, change.length);
    }
    const row = new PlainRow(this.binding, this.writer.buffer);
    row.write(value);
    if (row.needs.length > 0) this.evolution.accept(row.needs);
    else this.commit(index, provenance, row.ignoredFields);
    this.refusedRecord = refusedBefore;
  }

  private commit(index: number, { topic }: Provenance, ignoredFields: number): void {
    this.writer.commitRow(index);
    this.topicNames.add(topic);
    this.ignoredFields += ignoredFields;
  }

  private beginRow(provenance: Provenance): void {
    this.writer.discardRow();
    if (!this.metadata) return;
    const out = this.writer.buffer;
    out.literal(this.metadataLabel);
    const start = out.length;
    this.metadata.append(out, provenance);
    const column = this.binding.metadataColumn;
    if (column?.type.kind !== 'object') return;
    const json = out.bytes.toString('utf8', start, out.length);
    out.length = start;
    try {
      out.text(structuredMetadata(json, column.type));
    } catch (error) {
      throw error instanceof Misfit ? error.inColumn(this.binding.layout.name, column.name, column.type) : error;
    }
  }
}
